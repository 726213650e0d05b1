// Package orbit has the orbital mechanics that the controller needs. It does no I/O.
//
// Two reference frames appear. TEME (true equator, mean equinox) is inertial:
// published elements and right ascensions are given in it. The Earth-fixed frame
// rotates with the Earth, and is the one that a gNB reads. They differ by a
// rotation about the Earth's axis, whose angle is siderealAngle.
package orbit

import (
	"math"
	"time"
)

// earthRotation is the Earth's angular velocity, in radians per second.
const earthRotation = 7.292115146706979e-5

// j2000 is the instant from which the formula for sidereal time counts.
var j2000 = time.Date(2000, time.January, 1, 12, 0, 0, 0, time.UTC)

// A Vector is a position in metres, or a velocity in metres per second.
type Vector struct{ X, Y, Z float64 }

// Length returns the vector's magnitude.
func (v Vector) Length() float64 { return math.Sqrt(v.X*v.X + v.Y*v.Y + v.Z*v.Z) }

// A State is a satellite's position and velocity. In the Earth-fixed frame, the
// velocity is relative to the rotating Earth.
type State struct{ Position, Velocity Vector }

// siderealAngle returns Greenwich mean sidereal time (GMST) at t, in radians from
// 0 to 2π, by the IAU 1982 formula. UTC stands in for UT1, as is usual with SGP4.
func siderealAngle(t time.Time) float64 {
	const secondsPerDay = 86400
	// Not t.Sub, which cannot express more than 292 years.
	elapsed := float64(t.Unix()-j2000.Unix()) + float64(t.Nanosecond())/1e9
	centuries := elapsed / (36525 * secondsPerDay)
	seconds := 67310.54841 + elapsed + centuries*(8640184.812866+centuries*(0.093104-centuries*6.2e-6))
	return normalize(seconds / secondsPerDay * 2 * math.Pi)
}

// Longitude converts a right ascension to the longitude that lies under it at t.
// Both are in radians, and the result is from 0 to 2π.
func Longitude(rightAscension float64, t time.Time) float64 {
	return normalize(rightAscension - siderealAngle(t))
}

// EarthFixed converts a state at time t from TEME to the Earth-fixed frame.
func EarthFixed(teme State, t time.Time) State {
	sin, cos := math.Sincos(siderealAngle(t))
	rotate := func(v Vector) Vector { return Vector{cos*v.X + sin*v.Y, cos*v.Y - sin*v.X, v.Z} }
	position, velocity := rotate(teme.Position), rotate(teme.Velocity)
	velocity.X += earthRotation * position.Y
	velocity.Y -= earthRotation * position.X
	return State{position, velocity}
}

func normalize(angle float64) float64 {
	angle = math.Mod(angle, 2*math.Pi)
	if angle < 0 {
		angle += 2 * math.Pi
	}
	return angle
}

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
