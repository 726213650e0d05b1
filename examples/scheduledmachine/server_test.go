package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/dialfence/dialfence/examples/internal/kubetest"
	"github.com/dialfence/dialfence/examples/scheduledmachine/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/scheduledmachine/config"
)

// A row sets one field of the sample.
type row struct {
	path  string
	value any
	valid bool
}

// disputed has the inputs on which the separately written layers of 5-Spot disagree.
func disputed() []row {
	taint := func(key, value string) list { return list{fields{"key": key, "value": value, "effect": "NoSchedule"}} }
	rows := []row{
		{"schedule.hoursOfDay", list{"24"}, false},
		{"schedule.hoursOfDay", list{"9-24"}, false},
		{"schedule.hoursOfDay", list{"+9"}, false},
		{"schedule.timezone", "Mars/Olympus", false},
		{"machineTemplate.labels", fields{"kubernetes.io/os": "linux"}, false},
		{"machineTemplate.labels", fields{"node-role.kubernetes.io/worker": ""}, true},
		{"killIfCommands", list{strings.Repeat("é", 129)}, true},
		{"schedule", fields{"cron": "nonsense"}, false},
		{"clusterName", "-a", false},
		{"clusterName", "a-", false},
		{"schedule.daysOfWeek", list{"mon, tue"}, true},
		{"schedule.hoursOfDay", list{"9 - 17"}, true},
		{"nodeTaints", taint("my_key", "a_b"), true},
		{"nodeTaints", taint("Example.com/x", ""), false},
		{"nodeTaints", taint(strings.Repeat("a", 64), ""), false},
		{"nodeTaints", taint("a", "has space"), false},
	}
	for _, path := range []string{"gracefulShutdownTimeout", "nodeDrainTimeout"} {
		for _, value := range []string{"25h", "86401s", "99999999999999999999s", "0s", "1h30m"} {
			rows = append(rows, row{path, value, value == "1h30m"})
		}
	}
	for _, path := range []string{"bootstrapSpec.apiVersion", "infrastructureSpec.apiVersion"} {
		for _, value := range []string{"k0smotron.io/x/v1", "k0smotron.io/", "k0smotron.io/v1beta1"} {
			rows = append(rows, row{path, value, value == "k0smotron.io/v1beta1"})
		}
	}
	return rows
}

// others has the rules that the disputed inputs do not reach.
func others() []row {
	taint := fields{"key": "a", "effect": "NoExecute"}
	return []row{
		{"schedule", fields{"cron": "0 9 * * mon-fri", "daysOfWeek": list{}}, true},
		{"schedule", fields{"cron": "0 22-6 * * *"}, false},
		{"schedule", fields{"daysOfWeek": list{"mon"}}, false},
		{"schedule", fields{}, false},
		{"schedule.cron", "* * * * *", false},
		{"schedule.timezone", "", false},
		{"schedule.timezone", "Local", false},
		{"clusterName", "", false},
		{"clusterName", strings.Repeat("a", 64), false},
		{"bootstrapSpec.apiVersion", "infrastructure.cluster.x-k8s.io/v1", false},
		{"bootstrapSpec.kind", "", false},
		{"bootstrapSpec.spec", list{"any", int64(1), nil}, true},
		{"machineTemplate.annotations", fields{"cluster.x-k8s.io/paused": ""}, false},
		{"machineTemplate.annotations", fields{"Example.com/note": "any text"}, true},
		{"killIfCommands", list{""}, false},
		{"killIfCommands", list{strings.Repeat("é", 257)}, false},
		{"nodeTaints", list{taint, taint}, false},
		{"nodeTaints", list{fields{"key": "node-role.kubernetes.io/x", "effect": "NoExecute"}}, false},
		{"priority", int64(255), true},
		{"priority", int64(256), false},
	}
}

func install(t *testing.T, c client.Client, manifest string) {
	t.Helper()
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var obj unstructured.Unstructured
		require.NoError(t, utilyaml.Unmarshal([]byte(document), &obj.Object))
		require.NoError(t, c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(&obj), client.FieldOwner("test"), client.ForceOwnership))
	}
}

func TestOnARealAPIServer(t *testing.T) {
	env := &envtest.Environment{CRDDirectoryPaths: []string{"testdata"}}
	kubetest.Start(t, env)
	c, err := client.New(env.Config, client.Options{})
	require.NoError(t, err)
	rules, err := v1alpha1.Rules(nil)
	require.NoError(t, err)
	dryRun := func(changes fields) error { return c.Create(t.Context(), sampleWith(t, changes), client.DryRunAll) }
	await := func(changes fields, message string) {
		require.Eventually(t, func() bool { return strings.Contains(fmt.Sprint(dryRun(changes)), message) }, 2*time.Minute, 50*time.Millisecond)
	}
	rows := append(disputed(), others()...)

	var olds []*unstructured.Unstructured
	for i, row := range rows {
		old := sampleWith(t, fields{row.path: row.value})
		old.SetName(fmt.Sprint("old-", i))
		old.SetFinalizers([]string{"example.com/cleanup"})
		require.NoError(t, c.Create(t.Context(), old), "the CRD has no rules yet")
		olds = append(olds, old)
	}

	checkCases := func(t *testing.T) {
		for _, row := range rows {
			if err := dryRun(fields{row.path: row.value}); row.valid {
				require.NoError(t, err, row)
			} else {
				require.True(t, apierrors.IsInvalid(err), "%v: %v", row, err)
				require.ErrorContains(t, err, "spec."+strings.TrimSuffix(row.path, ".cron"))
			}
		}
	}
	install(t, c, string(config.Policy))
	await(fields{"schedule.hoursOfDay": list{"9", "24"}}, `spec.schedule.hoursOfDay[1]: "24" must be hours from 0 to 23`)
	t.Run("the policy alone", checkCases)

	install(t, c, string(config.CRD))
	await(fields{"priority": int64(256)}, "less than or equal to 255")
	t.Run("the CRD and the policy", checkCases)

	t.Run("the runtime check", func(t *testing.T) {
		for i, row := range rows {
			var typed v1alpha1.ScheduledMachine
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(olds[i].Object, &typed))
			require.Equal(t, row.valid, len(rules.Check(olds[i])) == 0, row)
			require.Equal(t, row.valid, len(rules.Check(&typed)) == 0, row)

			manifest, err := json.Marshal(olds[i])
			require.NoError(t, err)
			status, output := command(string(manifest), "check", "-")
			require.Equal(t, row.valid, status == exitValid, output)
		}
	})

	t.Run("an object from before the rules can be edited and deleted", func(t *testing.T) {
		for i, old := range olds {
			obj := old.DeepCopy()
			patch := func(json string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(json)) }
			require.NoError(t, c.Patch(t.Context(), obj, patch(`{"spec": {"killSwitch": true}}`)), rows[i])
			require.Empty(t, rules.CheckUpdate(obj, old), rows[i])
			require.NoError(t, c.Status().Patch(t.Context(), obj, patch(`{"status": {"phase": "Leaving"}}`)), rows[i])
			if i == 0 {
				require.NoError(t, c.Patch(t.Context(), obj, patch(`{"spec": {"schedule": {"hoursOfDay": ["9", "24"]}}}`)))
				require.Error(t, c.Patch(t.Context(), obj, patch(`{"spec": {"schedule": {"hoursOfDay": ["25", "24"]}}}`)))
			}
			require.NoError(t, c.Delete(t.Context(), obj))
			require.NoError(t, c.Patch(t.Context(), obj, patch(`{"metadata": {"finalizers": null}}`)), rows[i])
		}
	})

	t.Run("the largest object is within the cost limits", func(t *testing.T) {
		obj := sampleWith(t, largest(0))
		require.Empty(t, rules.Check(obj))
		require.NoError(t, c.Create(t.Context(), obj))
		obj.Object["spec"] = sampleWith(t, largest(1000)).Object["spec"]
		require.NoError(t, c.Update(t.Context(), obj))
		require.NoError(t, c.Delete(t.Context(), obj))
	})

	t.Run("a namespace can name only its clusters", func(t *testing.T) {
		_, policy := command("", "policy", "--bind", "default=workers", "--bind", "other=theirs")
		install(t, c, policy)
		await(fields{"clusterName": "theirs"}, "is not bound to this namespace")
		require.NoError(t, dryRun(nil))
	})
}

// largest fills every list and map to its limit, with values that start at from.
func largest(from int) fields {
	key := func(i int) string { return fmt.Sprintf("%0253d/%063d", from+i, i) }
	spaced := func(s string, i int) string {
		return strings.Repeat(" ", i) + s + strings.Repeat([]string{" ", "\t"}[min(from, 1)], 128-len(s)-i)
	}
	var days, hours, commands, taints list
	labels, annotations := fields{}, fields{}
	for i := range 100 {
		days, hours = append(days, spaced("mon", i)), append(hours, spaced("9", i))
		commands = append(commands, fmt.Sprintf("%04d", from+i)+strings.Repeat("😀", 252))
	}
	for i := range 128 {
		taints = append(taints, fields{"key": key(i), "value": strings.Repeat("v", 63), "effect": "PreferNoSchedule", "timeAdded": "2027-01-01T00:00:00Z"})
	}
	for i := range 256 {
		labels[key(i)], annotations[key(i)] = strings.Repeat("v", 63), strings.Repeat("v", 1024-len(key(i)))
	}
	return fields{
		"schedule.daysOfWeek": days, "schedule.hoursOfDay": hours, "killIfCommands": commands, "nodeTaints": taints,
		"machineTemplate.labels": labels, "machineTemplate.annotations": annotations,
		"bootstrapSpec.spec": fields{"data": strings.Repeat("x", 300<<10)},
	}
}
