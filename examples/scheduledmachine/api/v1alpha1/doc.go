// Package v1alpha1 has the ScheduledMachine resource and its rules. The fields
// follow the resource of that name in FINOS 5-Spot, which adds and removes
// Cluster API machines on a schedule. The rules are this example's own: the real
// 5-Spot refuses some values that they accept, such as 1h30m and a cron schedule.
//
// The types carry no validation markers: rules.go is the one place for those.
// The example has no controller; the flows and treatments are what one must keep to.
//
// +groupName=machines.example.com
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
package v1alpha1
