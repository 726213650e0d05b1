package v1alpha1

import (
	"fmt"

	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/validate"
)

const (
	remoteControl = "spec.provider.remoteControl"
	source        = "spec.ntn.ephemerisSource"
	ecef          = "spec.ntn.ephemerisECEF"
	orbital       = "spec.ntn.ephemerisOrbital"
)

// The ranges are those that keep each converted value inside what a gNB can encode.
var (
	position = validate.All(validate.Required(), validate.Range(-33554432, 33554430))
	velocity = validate.Range(-131072, 131071)
	angle    = validate.All(validate.Required(), validate.Range(0, 3600000))

	epochIfMoving = validate.Custom("must have an epoch, unless it is an ephemerisSource, or an ephemerisECEF with no velocity",
		func(n NTN) bool { return n.Epoch != "" || n.EphemerisSource != nil || n.Stationary() },
		&validate.CEL{InCRD: true, Expression: "has(self.epoch) || has(self.ephemerisSource) || has(self.ephemerisECEF) && self.ephemerisECEF.velX == 0 && self.ephemerisECEF.velY == 0 && self.ephemerisECEF.velZ == 0"})

	noEpochWithSource = validate.Custom("must not have an epoch with an ephemerisSource; the controller chooses one for each push",
		func(n NTN) bool { return n.Epoch == "" || n.EphemerisSource == nil },
		&validate.CEL{InCRD: true, Expression: "!has(self.epoch) || !has(self.ephemerisSource)"})

	secretIfMutual = validate.Custom("must have a secretName for mode mtls",
		func(t TLS) bool { return t.Mode != ModeMTLS || t.SecretName != "" },
		&validate.CEL{InCRD: true, Expression: "self.mode != 'mtls' || has(self.secretName)"})
)

// Rules is the one declaration of what an NTNCellConfig must be. The controller's
// check, the CRD's validation rules and the attack-surface page all come from it.
var Rules = validate.MustDeclare(
	validate.Kind{Group: GroupVersion.Group, Version: GroupVersion.Version, Kind: "NTNCellConfig", Plural: "ntncellconfigs"},

	validate.Field("spec", validate.Required()),
	validate.Field("spec.provider", validate.Required()),
	validate.Field(remoteControl, validate.Required(), validate.ExactlyOneOf("endpoint", "serviceRef")).
		FlowsTo("the choice of destination"),
	validate.Field(remoteControl+".endpoint", validate.HostPort()).
		FlowsTo("a DNS lookup and a connection from the controller's pod, confined by `--remote-control-allowed-endpoint-hosts` or the policy file, and by the egress NetworkPolicy"),
	validate.Field(remoteControl+".serviceRef").
		FlowsTo("a Service of the same namespace, whose cluster IP is dialled if it has a selector and the policy permits it"),
	validate.Field(remoteControl+".serviceRef.name", validate.Required(), validate.DNSLabel()),
	validate.Field(remoteControl+".serviceRef.port", validate.Required(), validate.PortOrName()),
	validate.Field(remoteControl+".tls", secretIfMutual).
		FlowsTo("the TLS handshake"),
	validate.Field(remoteControl+".tls.mode", validate.Required(), validate.Enum(ModeTLS, ModeMTLS)),
	validate.Field(remoteControl+".tls.secretName", validate.DNSSubdomain()).
		FlowsTo("a get of a Secret in the same namespace, after the policy check; its content goes to the destination only if its owner opted in"),
	validate.Field(remoteControl+".tls.serverName", validate.Host()).
		FlowsTo("SNI and the certificate check, if it is the endpoint's host or a name that the policy lists"),

	validate.Field("spec.cellID", validate.Required()).
		FlowsTo("the message to the gNB, where it chooses any cell of that gNB"),
	validate.Field("spec.cellID.plmn", validate.Required(), validate.Length(5, 6), validate.Pattern("[0-9]{5,6}", "5 or 6 digits")),
	validate.Field("spec.cellID.nci", validate.Required(), validate.Range(0, ocudu.MaxNCI)),

	validate.Field("spec.ntn", validate.Required(), validate.ExactlyOneOf("ephemerisSource", "ephemerisECEF", "ephemerisOrbital"), epochIfMoving, noEpochWithSource).
		FlowsTo("the message to the gNB, and from there the cell's broadcast"),
	validate.Field("spec.ntn.epoch", validate.Timestamp()).
		FlowsTo("the time of the push and the message to the gNB; it is sent only when it is in the next 5 minutes"),
	validate.Field("spec.ntn.ntnUlSyncValidityDur", validate.Enum(ocudu.ValidityDurations()...)),
	validate.Field(source+".url", validate.Required(), validate.URL("http", "https")).
		FlowsTo("a DNS lookup and a GET from the controller's pod, with up to 5 redirects, confined by the `--fetch-*` flags (public addresses by default) and by the egress NetworkPolicy; only numbers from the answer reach the gNB"),
	validate.Field(source+".noradID", validate.Required(), validate.Range(1, 999_999_999)).
		FlowsTo("the choice of one object in the fetched answer"),
	validate.Field(ecef, offCentre, aboveSurface),
	validate.Field(ecef+".posX", position),
	validate.Field(ecef+".posY", position),
	validate.Field(ecef+".posZ", position),
	validate.Field(ecef+".velX", velocity),
	validate.Field(ecef+".velY", velocity),
	validate.Field(ecef+".velZ", velocity),
	validate.Field(orbital+".frame", validate.Enum(FrameTEME, FrameEarthFixed)),
	validate.Field(orbital+".semiMajorAxis", validate.Required(), validate.Range(6500000, 42998632)),
	validate.Field(orbital+".eccentricity", validate.Required(), validate.Range(0, 15005)),
	validate.Field(orbital+".inclination", validate.Required(), validate.Range(0, 1800000)),
	validate.Field(orbital+".rightAscension", angle),
	validate.Field(orbital+".argOfPeriapsis", angle),
	validate.Field(orbital+".meanAnomaly", angle),

	validate.Status("status.conditions",
		"Fixed texts, or what is wrong with the spec. Read at start only to keep the transition time and not repeat an Event.", validate.RiskLow),
	validate.Status("status.elementsEpoch",
		"Written, never read. The state of the fetches is in ConfigMaps of the controller's namespace.", validate.RiskLow),
	validate.Status("status.lastPush",
		"Read at start only. It can delay this object's push by one refresh interval, or until 10 s before its epoch.", validate.RiskMedium),
	validate.Status("status.attemptedGeneration",
		"Written before the lookup, so it says nothing about the network. Read at start only. It can delay this object's push by 6 s, or until the cell's queue is empty.", validate.RiskMedium),
	validate.Status("status.queuedUntil",
		"Written before the lookup, so it says nothing about the network. Read at start only. It can delay, by about 5 minutes at most, every push to a cell that the policy lets this object reach.", validate.RiskHigh),
)

// RulesUnder returns Rules, with an endpoint and a source URL that the admin's policies
// must not rule out. They are for admission: the controller asks its Dialers, which
// also see what a name resolves to.
func RulesUnder(push, fetch netutil.Policy) (*validate.Resource, error) {
	return Rules.With(
		validate.Field(remoteControl+".endpoint", validate.PermittedBy(push)),
		validate.Field(source+".url", validate.URLPermittedBy(fetch)),
	)
}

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
