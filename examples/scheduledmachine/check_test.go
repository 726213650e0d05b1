package main

import (
	"encoding/json"
	"runtime"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	sample := read(t, "config/sample.yaml")
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sample) }
	asJSON := func(v any) string {
		data, err := json.MarshalIndent(v, "", "\t")
		require.NoError(t, err)
		return string(data)
	}
	item := func(document string) string {
		return "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n"
	}
	powerShell := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(edit("\n", "\r\n"))) {
		powerShell += string([]byte{byte(unit), byte(unit >> 8)})
	}
	bad, object := edit("9-17", "9-24"), asJSON(sampleWith(t, nil).Object)
	const other = "apiVersion: v1\nkind: ConfigMap\ndata: {a: 1, a: 2}\n"

	for name, c := range map[string]struct {
		content string
		status  int
		output  string
	}{
		"plain":                {sample, exitValid, ": ok (1 checked, 0 of other kinds skipped)"},
		"UTF-16":               {powerShell, exitValid, "1 checked"},
		"joined with marks":    {"\ufeff" + sample + "\ufeff---\n" + sample, exitValid, "2 checked"},
		"empty documents":      {"---\n# none\n---\n" + other + "--- # next\n" + sample + "...\n---\n", exitValid, "1 checked, 1 of other"},
		"another group":        {edit("machines.example.com", "5spot.finos.org"), exitValid, "1 checked"},
		"JSON":                 {strings.NewReplacer("/", `\/`, "blender", `\ud83d\ude00`).Replace(object), exitValid, "1 checked"},
		"a JSON stream":        {object + "\n" + object, exitValid, "2 checked"},
		"JSON between dashes":  {object + "\n---\n" + object, exitValid, "2 checked"},
		"a JSON array":         {"[" + object + "]", exitValid, "1 checked"},
		"YAML 1.1 booleans":    {edit("priority: 50", "killSwitch: yes"), exitValid, "1 checked"},
		"a date as text":       {edit("workers", "2027-01-01"), exitValid, "1 checked"},
		"null takes a default": {edit("America/Toronto", "null"), exitValid, "1 checked"},
		"anchors":              {edit("bootstrapSpec:", "bootstrapSpec: &base", "    kind: RemoteMachine", "    <<: *base"), exitValid, "1 checked"},
		"from kubectl get":     {edit("  namespace:", "  creationTimestamp: 2027-01-01T00:00:00Z\n  namespace:") + "status: {phase: Active}\n", exitValid, "1 checked"},
		"an empty file":        {"", exitValid, "nothing to check"},
		"only other kinds":     {other, exitValid, "nothing to check"},
		"an empty List":        {"kind: List\nitems: []\n", exitValid, "nothing to check"},

		"a later document":   {sample + "---\n" + bad, exitInvalid, `m.yaml:43: spec.schedule.hoursOfDay[0]: Invalid value: "9-24"`},
		"a List":             {"kind: List\nitems:\n" + item(other) + item(bad), exitInvalid, ":15: spec.schedule.hoursOfDay[0]"},
		"a typed List":       {"kind: ScheduledMachineList\napiVersion: a/v1\nitems:\n" + item(bad[strings.Index(bad, "metadata"):]), exitInvalid, "hoursOfDay[0]"},
		"a misspelt field":   {edit("timezone", "timeZone"), exitInvalid, ":11: spec.schedule.timeZone: Forbidden: unknown field"},
		"one in a list item": {edit("effect", "efect"), exitInvalid, "spec.nodeTaints[0].efect: Forbidden"},
		"one in metadata":    {edit("  namespace", "  nameSpace"), exitInvalid, ":5: metadata.nameSpace: Forbidden"},
		"a misspelt spec":    {edit("\nspec:", "\nSpec:"), exitInvalid, "spec: Required"},
		"a misspelt kind":    {edit("kind: ScheduledMachine", "kind: Scheduledmachine"), exitInvalid, "must be written ScheduledMachine"},
		"no kind":            {edit("kind: ScheduledMachine", "Kind: ScheduledMachine"), exitInvalid, "kind: Required"},
		"no name":            {edit("  name: office-hours\n", ""), exitInvalid, "metadata.name: Required"},
		"a duplicate key":    {sample + "  priority: 1\n", exitInvalid, ":33: spec.priority: Forbidden: duplicate key, first given on line 32"},
		"one in JSON":        {strings.Replace(object, `"priority"`, `"priority": 999, "priority"`, 1), exitInvalid, "duplicate key"},
		"missing dashes":     {bad + other, exitInvalid, "put --- between two objects"},
		"a bare number":      {edit(`"9-17"`, "9"), exitInvalid, "put it in quotes"},
		"a number as a kind": {edit("kind: RemoteMachine", "kind: 5"), exitInvalid, "spec.infrastructureSpec.kind: Invalid value: 5"},
		"a bare no":          {edit("workers", "no"), exitInvalid, "spec.clusterName: Invalid value: false"},
		"an empty item":      {edit("[blender]", "[null]"), exitInvalid, "spec.killIfCommands[0]: Required"},

		"broken YAML":           {sample + "---\na: [\n", exitUnreadable, "cannot be read: yaml: line 34"},
		"errors before a fault": {bad + "---\na: b\nc: [\n", exitUnreadable, "hoursOfDay[0]"},
		"broken JSON":           {"{\n\"a\": 1\n\"b\": 2}", exitUnreadable, "json: line 3"},
		"a fence":               {"```yaml\n" + sample, exitUnreadable, "line 1 has a Markdown fence"},
		"a no-break space":      {edit("apiVersion: m", "apiVersion:\u00a0m"), exitUnreadable, "line 1 has a no-break space"},
		"tabs":                  {edit("  ", "\t"), exitUnreadable, "line 4 has a tab"},
		"a JSON comment":        {"// mine\n" + object, exitUnreadable, "line 1 has a // comment"},
		"prose":                 {"hello", exitUnreadable, "expected a Kubernetes object"},
		"Latin-1":               {sample + "# caf\xe9\n", exitUnreadable, "save it as UTF-8"},
		"two Lists as one":      {"kind: List\nitems:\n" + item(bad) + "kind: List\nitems: []\n", exitUnreadable, "once each"},
	} {
		t.Run(name, func(t *testing.T) {
			status, output := command("", "check", write(t, c.content))
			require.Contains(t, output, c.output)
			require.Equal(t, c.status, status, output)
		})
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(read(f, "config/sample.yaml"))
	f.Add(`{"kind": "List", "items": [{"kind": "ScheduledMachine", "spec": {"priority": 1e99, "a": null}}]} []`)
	f.Add("- &a {kind: ScheduledMachine, spec: {<<: {priority: .nan}, 1: 2}}\n- *a\n")
	f.Fuzz(func(t *testing.T, content string) {
		status, output := command(content, "check", "-")
		require.NotEmpty(t, output)
		require.Equal(t, status == exitValid, strings.HasPrefix(output, "-: ok") || strings.HasPrefix(output, "-: nothing"), output)
	})
}

// Memory stands in for time, which a test must not measure.
func TestASkippedDocumentCostsItsSize(t *testing.T) {
	allocated := func(size int) uint64 {
		content := "kind: ConfigMap\ndeep: " + strings.Repeat("{a: ", size) + "1" + strings.Repeat("}", size) + "\n"
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, output := command(content, "check", "-")
		runtime.ReadMemStats(&after)
		require.Contains(t, output, "1 of other kinds skipped")
		return after.TotalAlloc - before.TotalAlloc
	}
	require.Less(t, allocated(9000), 12*allocated(900))
}
