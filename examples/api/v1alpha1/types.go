package v1alpha1

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RetryAnnotation makes the controller retry a failed push at once, whenever its
// value changes. Use it after fixing a Secret, since Secrets are not watched.
const RetryAnnotation = "ntn.example.com/retry"

// NTNCellConfig is the satellite ephemeris of one cell, which the controller
// pushes to the cell's gNB. It has no satellite switch, because pushing one can
// overwrite the serving orbit; every push therefore clears a switch that the
// cell was booted with.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=ntncell
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=`.spec.provider.remoteControl.endpoint`
// +kubebuilder:printcolumn:name="Service",type=string,JSONPath=`.spec.provider.remoteControl.serviceRef.name`
// +kubebuilder:printcolumn:name="PLMN",type=string,JSONPath=`.spec.cellID.plmn`,priority=1
// +kubebuilder:printcolumn:name="NCI",type=integer,JSONPath=`.spec.cellID.nci`,priority=1
// +kubebuilder:printcolumn:name="Pushed",type=string,JSONPath=`.status.conditions[?(@.type=="EphemerisPushed")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="EphemerisPushed")].reason`
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.status.conditions[?(@.type=="EphemerisFetched")].reason`,priority=1
// +kubebuilder:printcolumn:name="Elements Age",type=date,JSONPath=`.status.elementsEpoch`,priority=1
// +kubebuilder:printcolumn:name="Last Push",type=date,JSONPath=`.status.lastPush.time`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NTNCellConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to push, and where.
	Spec Spec `json:"spec"`
	// Status is the result of pushing it.
	// +optional
	Status Status `json:"status,omitzero"`
}

// NTNCellConfigList is a list of NTNCellConfig.
//
// +kubebuilder:object:root=true
type NTNCellConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NTNCellConfig `json:"items"`
}

// Spec is what to push, and where.
type Spec struct {
	// Provider says how the gNB is reached.
	Provider Provider `json:"provider"`
	// CellID is the cell of that gNB to update.
	CellID CellID `json:"cellID"`
	// NTN is the satellite's state. Pushing it clears a satellite switch that
	// the cell was booted with, and moves every cell of the same satellite.
	NTN NTN `json:"ntn"`

	// Undecodable, if not empty, says which stored value these fields cannot hold.
	// Such a spec is incomplete: do not act on it, and do not write it back.
	Undecodable string `json:"-"`
}

// Provider says how the gNB is reached.
type Provider struct {
	// RemoteControl is the gNB's WebSocket server.
	RemoteControl RemoteControl `json:"remoteControl"`
}

// RemoteControl is a gNB's WebSocket server. Exactly one of Endpoint and ServiceRef is set.
type RemoteControl struct {
	// Endpoint is the server's host:port, with an IPv6 address in brackets. The
	// controller connects to it from its own network position, so the admin
	// confines it with the flag --remote-control-allowed-endpoint-hosts (or a
	// policy file) and with the egress NetworkPolicy that
	// `ntn-controller network-policy` prints. Set this or serviceRef.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`
	// ServiceRef names a Service of this namespace, whose cluster IP is dialled
	// if the admin's policy permits it. Set this or endpoint.
	// +optional
	ServiceRef *ServiceRef `json:"serviceRef,omitempty"`
	// TLS turns TLS on. The gNB has none of its own, so it needs a proxy in front.
	// +optional
	TLS *TLS `json:"tls,omitempty"`
}

// ServiceRef is a port of a Service in the resource's namespace.
type ServiceRef struct {
	// Name is the Service's name. It must have a selector and a cluster IP.
	Name string `json:"name"`
	// Port is the number or the name of one of the Service's TCP ports.
	Port intstr.IntOrString `json:"port"`
}

// The values of TLS.Mode.
const (
	ModeTLS  = "tls"
	ModeMTLS = "mtls"
)

// TLS says how the connection is secured.
type TLS struct {
	// Mode is tls, or mtls to present a client certificate as well.
	Mode string `json:"mode"`
	// SecretName names a Secret of this namespace that has the label
	// ntn.example.com/remote-control-credential: "true". Its keys are ca.crt,
	// token (which needs ca.crt), and for mtls tls.crt and tls.key. Without
	// ca.crt the system's roots are trusted. Required for mtls.
	// +optional
	SecretName string `json:"secretName,omitempty"`
	// ServerName is the name that is sent in the handshake and that the server's
	// certificate must have. It must be the endpoint's host, which is the
	// default, or a name that the admin's policy lists.
	// +optional
	ServerName string `json:"serverName,omitempty"`
}

// CellID is an NR cell global identity.
type CellID struct {
	// PLMN is the MCC followed by the MNC. 00101 and 001001 are different networks.
	PLMN string `json:"plmn"`
	// NCI is the 36-bit NR cell identity.
	NCI int64 `json:"nci"`
}

// NTN is a satellite's state. Exactly one of EphemerisSource, EphemerisECEF and
// EphemerisOrbital is set.
type NTN struct {
	// Epoch is the instant that the ephemeris describes, and at which the gNB
	// applies it, in RFC 3339 with a zone. It is pushed at most 5 minutes before
	// that. A stationary satellite (ephemerisECEF with no velocity) may leave it out,
	// and an ephemerisSource must. They get an epoch a few seconds ahead, and are
	// pushed again periodically.
	// +optional
	Epoch string `json:"epoch,omitempty"` // not metav1.Time: see Status.UnmarshalJSON
	// ULSyncValidityDur is how many seconds a UE may use the ephemeris.
	// +optional
	// +kubebuilder:default=5
	ULSyncValidityDur int64 `json:"ntnUlSyncValidityDur,omitempty"`
	// EphemerisSource is where the satellite's published elements are. The controller
	// fetches them, and keeps the gNB current. Set this, ephemerisECEF or ephemerisOrbital.
	// +optional
	EphemerisSource *EphemerisSource `json:"ephemerisSource,omitempty"`
	// EphemerisECEF is the state as an Earth-fixed position, which must be above
	// the surface, and a velocity relative to the rotating Earth. Set this,
	// ephemerisSource or ephemerisOrbital.
	// +optional
	EphemerisECEF *EphemerisECEF `json:"ephemerisECEF,omitempty"`
	// EphemerisOrbital is the state as osculating Keplerian elements at the epoch.
	// The mean elements of a TLE are not osculating, and would be kilometres off.
	// Set this, ephemerisSource or ephemerisECEF.
	// +optional
	EphemerisOrbital *EphemerisOrbital `json:"ephemerisOrbital,omitempty"`
}

// EphemerisSource names a satellite in a published catalogue of SGP4 elements.
type EphemerisSource struct {
	// URL is an http or https URL that serves OMM JSON, such as
	// https://celestrak.org/NORAD/elements/gp.php?CATNR=25544&FORMAT=JSON. It is
	// fetched at most once in 2 hours, for all resources together. The controller
	// connects to it from its own network position, so it must be public unless
	// the admin's --fetch-* flags permit it.
	URL string `json:"url"`
	// NoradID is the satellite's catalogue number, NORAD_CAT_ID in the answer.
	// The satellite's period must be under 225 minutes.
	NoradID int64 `json:"noradID"`
}

// EphemerisECEF is a position and a velocity in the Earth-fixed frame. The
// velocity is relative to the rotating Earth, so a geostationary satellite has none.
type EphemerisECEF struct {
	// PosX is in steps of 1.3 m.
	PosX int64 `json:"posX"`
	// PosY is in steps of 1.3 m.
	PosY int64 `json:"posY"`
	// PosZ is in steps of 1.3 m.
	PosZ int64 `json:"posZ"`
	// VelX is relative to the Earth, in steps of 0.06 m/s.
	// +optional
	// +kubebuilder:default=0
	VelX int64 `json:"velX"`
	// VelY is relative to the Earth, in steps of 0.06 m/s.
	// +optional
	// +kubebuilder:default=0
	VelY int64 `json:"velY"`
	// VelZ is relative to the Earth, in steps of 0.06 m/s.
	// +optional
	// +kubebuilder:default=0
	VelZ int64 `json:"velZ"`
}

// The values of EphemerisOrbital.Frame.
const (
	FrameTEME       = "TEME"
	FrameEarthFixed = "EarthFixed"
)

// EphemerisOrbital is a set of osculating Keplerian elements.
type EphemerisOrbital struct {
	// Frame says where rightAscension is measured from. With TEME, the default, it
	// is a true right ascension, measured from the vernal equinox. With EarthFixed
	// it is the node's longitude east of Greenwich at the epoch, as 3GPP and the
	// gNB define it.
	// +optional
	// +kubebuilder:default=TEME
	Frame string `json:"frame,omitempty"`
	// SemiMajorAxis is in metres.
	SemiMajorAxis int64 `json:"semiMajorAxis"`
	// Eccentricity is in millionths.
	Eccentricity int64 `json:"eccentricity"`
	// Inclination is in steps of 0.0001 degrees.
	Inclination int64 `json:"inclination"`
	// RightAscension is that of the ascending node, in steps of 0.0001 degrees. See frame.
	RightAscension int64 `json:"rightAscension"`
	// ArgOfPeriapsis is in steps of 0.0001 degrees.
	ArgOfPeriapsis int64 `json:"argOfPeriapsis"`
	// MeanAnomaly is in steps of 0.0001 degrees.
	MeanAnomaly int64 `json:"meanAnomaly"`
}

// Stationary reports whether the ephemeris holds at any epoch. Orbital
// elements never do, even geostationary ones: their mean anomaly advances.
func (n *NTN) Stationary() bool {
	e := n.EphemerisECEF
	return e != nil && e.VelX == 0 && e.VelY == 0 && e.VelZ == 0
}

// EpochTime returns Epoch to the millisecond, which is all that a gNB reads.
func (n *NTN) EpochTime() (time.Time, error) {
	t, err := time.Parse(time.RFC3339, n.Epoch)
	return t.Truncate(time.Millisecond), err
}

// The API server stores values that these types cannot hold, and one object that
// fails to decode would stop the watch for every tenant. So decoding never fails.

// UnmarshalJSON reads what it can, and says in Undecodable what it cannot. The
// API server takes a number such as 530000.0000000001 for an integer.
func (s *Spec) UnmarshalJSON(data []byte) error {
	type plain Spec
	var decoded plain
	err := json.Unmarshal(data, &decoded)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		decoded.Undecodable = fmt.Sprintf("spec.%s: must be of the type %s, not the %s; round it, if it is a number", mismatch.Field, mismatch.Type.Kind(), mismatch.Value)
	} else if err != nil {
		decoded.Undecodable = "spec: " + err.Error()
	}
	*s = Spec(decoded)
	return nil
}

// UnmarshalJSON reads a status that cannot be decoded as an empty one. The API
// server accepts times that metav1.Time refuses, such as 2027-01-01t00:00:00z.
func (s *Status) UnmarshalJSON(data []byte) error {
	type plain Status
	var decoded plain
	if json.Unmarshal(data, &decoded) != nil {
		decoded = plain{}
	}
	*s = Status(decoded)
	return nil
}

// GroupVersion is the API group and version of NTNCellConfig.
var GroupVersion = schema.GroupVersion{Group: "ntn.example.com", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &NTNCellConfig{}, &NTNCellConfigList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
