package v1alpha1

import (
	"time"

	v "github.com/dialfence/dialfence/validate"
)

// Kind names the resource.
var Kind = v.Kind{Group: "machines.example.com", Version: "v1alpha1", Kind: "ScheduledMachine", Plural: "scheduledmachines"}

var (
	reservedMetadata = []string{"kubernetes.io/", "k8s.io/", "cluster.x-k8s.io/", "5spot.finos.org/"}
	reservedTaints   = []string{"5spot.finos.org/", "kubernetes.io/", "node.kubernetes.io/", "node-role.kubernetes.io/"}

	providerSpec = v.PassThrough("any JSON; the provider is the trust boundary")
)

// Rules returns the rules of a ScheduledMachine. clusters binds each namespace
// to the clusters that it may name; with no bindings, any may name any.
func Rules(clusters map[string][]string) (*v.Resource, error) {
	var bound v.Rule
	if len(clusters) > 0 {
		bound = v.PerNamespace(clusters)
	}
	return v.Declare(Kind,
		v.Field("spec", v.Required()).FlowsTo("the controller"),
		v.Field("spec.clusterName", v.Required(), v.Length(1, 63), v.LabelValue(), bound).
			FlowsTo("a label on each Machine, metric labels, logs"),
		v.Field("spec.killSwitch", v.Bool()).FlowsTo("the state machine"),
		v.Field("spec.priority", v.Range(0, 255)).FlowsTo("assignment to an instance"),

		v.Field("spec.schedule", v.Required(), v.ExactlyOneOf("cron", "daysOfWeek+hoursOfDay")).FlowsTo("the schedule"),
		v.Field("spec.schedule.enabled", v.Bool()).FlowsTo("the state machine"),
		v.Field("spec.schedule.daysOfWeek", v.MaxItems(100), v.Each(v.Days())),
		v.Field("spec.schedule.hoursOfDay", v.MaxItems(100), v.Each(v.Hours())),
		v.Field("spec.schedule.cron", v.Cron()),
		v.Field("spec.schedule.timezone", v.TimeZone()).FlowsTo("time conversion"),

		v.Field("spec.bootstrapSpec", v.Required()).FlowsTo("an object that the controller creates"),
		v.Field("spec.bootstrapSpec.apiVersion", v.Required(), v.APIGroups("bootstrap.cluster.x-k8s.io", "k0smotron.io")),
		v.Field("spec.bootstrapSpec.kind", v.Required(), v.Length(1, 63)),
		v.Field("spec.bootstrapSpec.spec", providerSpec).FlowsTo("the provider's controller"),

		v.Field("spec.infrastructureSpec", v.Required()).FlowsTo("an object that the controller creates"),
		v.Field("spec.infrastructureSpec.apiVersion", v.Required(), v.APIGroups("infrastructure.cluster.x-k8s.io", "k0smotron.io")),
		v.Field("spec.infrastructureSpec.kind", v.Required(), v.Length(1, 63)),
		v.Field("spec.infrastructureSpec.spec", providerSpec).FlowsTo("the provider's controller"),

		v.Field("spec.machineTemplate").FlowsTo("the metadata of the Machine"),
		v.Field("spec.machineTemplate.labels", v.MaxItems(256), v.Labels(reservedMetadata...)),
		v.Field("spec.machineTemplate.annotations", v.MaxItems(256), v.Annotations(reservedMetadata...)),

		v.Field("spec.killIfCommands", v.MaxItems(100), v.Each(v.Length(1, 256))).FlowsTo("a ConfigMap for each node"),
		v.Field("spec.nodeTaints", v.MaxItems(128), v.Taints(reservedTaints...)).FlowsTo("the taints of the Node"),
		v.Field("spec.gracefulShutdownTimeout", v.Duration(24*time.Hour)).FlowsTo("the shutdown timeout"),
		v.Field("spec.nodeDrainTimeout", v.Duration(24*time.Hour)).FlowsTo("the drain timeout"),

		v.Status("status.phase", "written for people; derived again from the schedule and the Machine", v.RiskLow),
		v.Status("status.nodeRef", "never chooses the Node to drain or taint; that comes from the Machine", v.RiskLow),
		v.Status("status.machineRef", "never chooses what to delete; the name is derived from this object's", v.RiskLow),
		v.Status("status.bootstrapRef", "never chooses what to delete; the name is derived from this object's", v.RiskLow),
		v.Status("status.infrastructureRef", "never chooses what to delete; the name is derived from this object's", v.RiskLow),
		v.Status("status.appliedNodeTaints", "never chooses the taints to remove; those are recorded on the Node", v.RiskLow),
		v.Status("status.observedGeneration", "written, never read", v.RiskNone),
	)
}
