package orbit

import "math"

const (
	// earthGravity is the Earth's gravitational parameter, in m³/s².
	earthGravity = 3.986004418e14
	// polarRadius is the Earth's smallest radius, in metres.
	polarRadius = 6_356_752
	// geostationaryRadius is measured from the Earth's centre, in metres.
	geostationaryRadius = 42_164_170
)

// DistanceFromGeostationary returns how many metres a position is from the
// geostationary ring, which is the only place where a satellite can stand still.
func DistanceFromGeostationary(position Vector) float64 {
	return math.Hypot(math.Hypot(position.X, position.Y)-geostationaryRadius, position.Z)
}

// Suborbital reports whether the orbit through an Earth-fixed state has its
// perigee inside the Earth.
func Suborbital(s State) bool {
	r := s.Position
	v := Vector{s.Velocity.X - earthRotation*r.Y, s.Velocity.Y + earthRotation*r.X, s.Velocity.Z} // inertial
	momentum := Vector{r.Y*v.Z - r.Z*v.Y, r.Z*v.X - r.X*v.Z, r.X*v.Y - r.Y*v.X}.Length()
	energy := v.Length()*v.Length()/2 - earthGravity/r.Length()
	semiLatusRectum := momentum * momentum / earthGravity
	eccentricity := math.Sqrt(max(0, 1+2*energy*semiLatusRectum/earthGravity))
	return semiLatusRectum/(1+eccentricity) < polarRadius
}
