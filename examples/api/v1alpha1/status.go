package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The types of an NTNCellConfig's conditions. Only one with an ephemerisSource has ConditionFetched.
const (
	ConditionPushed  = "EphemerisPushed"
	ConditionFetched = "EphemerisFetched"
)

// The reasons of ConditionPushed. It is true only with ReasonPushed.
const (
	ReasonPushed                = "Pushed"
	ReasonEndpointNotAllowed    = "RemoteControlEndpointNotAllowed"
	ReasonCredentialUnavailable = "RemoteControlCredentialUnavailable"
	ReasonPushFailed            = "ProviderPushFailed"
	ReasonEndpointRejected      = "RemoteEndpointRejected"
	ReasonPushRejected          = "ProviderPushRejected"
	ReasonPending               = "EphemerisPending"
	ReasonStale                 = "EphemerisStale"
	ReasonUnavailable           = "EphemerisUnavailable"
	ReasonInvalidSpec           = "InvalidSpec"
)

// The reasons of ConditionFetched. It is true only with ReasonFetched.
const (
	ReasonFetched               = "Fetched"
	ReasonSourceNotAllowed      = "SourceNotAllowed"
	ReasonFetchFailed           = "FetchFailed"
	ReasonFetchLimited          = "FetchLimited"
	ReasonFetchStateUnavailable = "FetchStateUnavailable"
	ReasonSourceRejected        = "SourceRejected"
	ReasonAnswerTooLarge        = "AnswerTooLarge"
	ReasonNotOMM                = "AnswerNotOMM"
	ReasonObjectNotFound        = "ObjectNotFound"
	ReasonDeepSpace             = "DeepSpaceNotSupported"
	ReasonDecayed               = "ObjectDecayed"
	ReasonElementsTooOld        = "ElementsTooOld"
	ReasonElementsInFuture      = "ElementsInFuture"
	ReasonOutOfRange            = "OrbitOutOfRange"
)

// The reasons of the warning Events about an ephemeris that was pushed, but is probably a mistake.
const (
	EventNotGeostationary = "NotGeostationary"
	EventSuborbital       = "Suborbital"
	EventZeroInclination  = "ZeroInclination"
)

// Status is the result of pushing a spec. A tenant may be able to write it, so the
// controller reads it only after a restart, and only to delay a push.
type Status struct {
	// Conditions holds EphemerisPushed and, for an ephemerisSource, EphemerisFetched.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ElementsEpoch is the epoch of the latest elements from the ephemerisSource.
	// They are pushed until they are 7 days old.
	// +optional
	ElementsEpoch *metav1.Time `json:"elementsEpoch,omitempty"`
	// LastPush is the last update that the gNB accepted.
	// +optional
	LastPush *Push `json:"lastPush,omitempty"`
	// AttemptedGeneration is the last generation that the controller tried to
	// push. It is written before the DNS lookup, so it reveals nothing about the network.
	// +optional
	AttemptedGeneration int64 `json:"attemptedGeneration,omitempty"`
	// QueuedUntil has an entry for each attempt that may still hold a slot in
	// the cell's queue: the time at which that slot is free again. It is
	// written before the DNS lookup, so it reveals nothing about the network.
	// +optional
	// +listType=atomic
	QueuedUntil []metav1.Time `json:"queuedUntil,omitempty"`
}

// Push is an update that a gNB accepted.
type Push struct {
	// Generation is the generation of the spec that was pushed.
	Generation int64 `json:"generation"`
	// Time is when it was accepted. It takes effect at its epoch.
	Time metav1.Time `json:"time"`
	// Route is, for a serviceRef, a digest of the Service's cluster IPs, selector
	// and target port at that time. When they change, the update is due again.
	// +optional
	Route string `json:"route,omitempty"`
}
