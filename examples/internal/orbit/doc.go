// Package orbit has the orbital mechanics that the controller needs. It does no I/O.
//
// Two reference frames appear. TEME (true equator, mean equinox) is inertial:
// published elements and right ascensions are given in it. The Earth-fixed frame
// rotates with the Earth, and is the one that a gNB reads. They differ by a
// rotation about the Earth's axis, whose angle is [SiderealAngle].
package orbit
