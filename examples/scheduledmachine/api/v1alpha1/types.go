package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ScheduledMachine is a machine that belongs to a cluster during set hours.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type ScheduledMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Spec is what the owner of a ScheduledMachine asks for.
type Spec struct {
	// The Cluster API cluster that the machine joins.
	ClusterName string `json:"clusterName"`

	// When the machine is part of the cluster.
	Schedule Schedule `json:"schedule"`

	// Removes the machine now, whatever the schedule says.
	KillSwitch bool `json:"killSwitch,omitempty"`

	// The bootstrap configuration that is created for the machine.
	BootstrapSpec ProviderObject `json:"bootstrapSpec"`

	// The infrastructure object that is created for the machine.
	InfrastructureSpec ProviderObject `json:"infrastructureSpec"`

	// Metadata for the Machine.
	MachineTemplate *MachineTemplate `json:"machineTemplate,omitempty"`

	// The machine is removed while one of these commands runs on it.
	KillIfCommands []string `json:"killIfCommands,omitempty"`

	// Taints for the machine's Node.
	NodeTaints []corev1.Taint `json:"nodeTaints,omitempty"`

	// How long the machine has to shut down, as a Go duration.
	// +kubebuilder:default="5m"
	GracefulShutdownTimeout *string `json:"gracefulShutdownTimeout,omitempty"`

	// How long the Node has to drain, as a Go duration.
	// +kubebuilder:default="5m"
	NodeDrainTimeout *string `json:"nodeDrainTimeout,omitempty"`

	// Decides which controller instance gets the machine.
	Priority int32 `json:"priority,omitempty"`
}

// Schedule has either a cron expression, or both days and hours.
type Schedule struct {
	// Whether the schedule is followed.
	// +kubebuilder:default=true
	Enabled *bool `json:"enabled,omitempty"`

	// Days, such as "mon-fri" or "sat,sun". A range may wrap.
	DaysOfWeek []string `json:"daysOfWeek,omitempty"`

	// Hours, such as "9-17" or "22-6". A range may wrap.
	HoursOfDay []string `json:"hoursOfDay,omitempty"`

	// A five-field cron expression.
	Cron *string `json:"cron,omitempty"`

	// The IANA time zone in which the schedule is read.
	// +kubebuilder:default=UTC
	Timezone *string `json:"timezone,omitempty"`
}

// ProviderObject is an object of a Cluster API provider.
type ProviderObject struct {
	// The group and version of the object.
	APIVersion string `json:"apiVersion"`

	// The kind of the object.
	Kind string `json:"kind"`

	// The spec of the object, which only the provider reads.
	Spec *apiextensionsv1.JSON `json:"spec,omitempty"`
}

// MachineTemplate is metadata for the Machine.
type MachineTemplate struct {
	// Labels for the Machine.
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations for the Machine.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Status is what the controller last saw. It never acts on these values.
type Status struct {
	// Where the machine is in its life.
	Phase string `json:"phase,omitempty"`

	// The machine's Node.
	NodeRef *Reference `json:"nodeRef,omitempty"`

	// The Machine that was created.
	MachineRef *Reference `json:"machineRef,omitempty"`

	// The bootstrap configuration that was created.
	BootstrapRef *Reference `json:"bootstrapRef,omitempty"`

	// The infrastructure object that was created.
	InfrastructureRef *Reference `json:"infrastructureRef,omitempty"`

	// The taints that were put on the Node.
	AppliedNodeTaints []corev1.Taint `json:"appliedNodeTaints,omitempty"`

	// The generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// Reference names an object.
type Reference struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}
