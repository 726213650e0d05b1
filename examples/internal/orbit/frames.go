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

// SiderealAngle returns Greenwich mean sidereal time (GMST) at t, in radians from
// 0 to 2π, by the IAU 1982 formula. UTC stands in for UT1, as is usual with SGP4.
func SiderealAngle(t time.Time) float64 {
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
	return normalize(rightAscension - SiderealAngle(t))
}

// EarthFixed converts a state at time t from TEME to the Earth-fixed frame.
func EarthFixed(teme State, t time.Time) State {
	sin, cos := math.Sincos(SiderealAngle(t))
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
