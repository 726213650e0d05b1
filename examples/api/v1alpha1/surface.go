package v1alpha1

import (
	"fmt"

	"github.com/dialfence/dialfence/validate"
)

// The Earth's surface is taken to be the WGS 84 ellipsoid.
const (
	// equatorialRadius is in steps of 1.3 m.
	equatorialRadius = 4906259.0
	// polarWeight is the square of the ratio of the equatorial to the polar radius.
	polarWeight = 1.006739497
)

var offCentre = validate.Custom("must not have posX, posY and posZ all 0",
	func(e EphemerisECEF) bool { return e.PosX != 0 || e.PosY != 0 || e.PosZ != 0 },
	&validate.CEL{InCRD: true, Expression: "self.posX != 0 || self.posY != 0 || self.posZ != 0"})

// aboveSurface catches a position that was given in kilometres. It is not in the CRD,
// where it would block the status updates of some stored objects: those that break it,
// before Kubernetes 1.33, and those with a coordinate that is not quite a whole number.
var aboveSurface = validate.Custom("must not be below the Earth's surface; posX, posY and posZ count steps of 1.3 m from its centre",
	func(e EphemerisECEF) bool {
		x, y, z := float64(e.PosX), float64(e.PosY), float64(e.PosZ)
		// The conversion prevents a fused multiply-add, which would round differently from CEL.
		return x*x+y*y+float64(z*z*polarWeight) >= equatorialRadius*equatorialRadius
	},
	&validate.CEL{Expression: fmt.Sprintf(
		"double(self.posX) * double(self.posX) + double(self.posY) * double(self.posY) + double(self.posZ) * double(self.posZ) * %v >= %.1f",
		polarWeight, equatorialRadius*equatorialRadius)})
