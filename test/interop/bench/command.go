package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// commandWork names the comparison that reportCommands makes.
const commandWork = "audit, admission, scan and learn"

// reportCommands runs the command on large inputs, and on a quarter of each. Its
// peer only parses the input, with the YAML library that the command uses.
func reportCommands() {
	const rounds = 5
	dir := buildCommand()
	defer os.RemoveAll(dir) //nolint:errcheck // a leftover is harmless
	check(os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte("posture: AllowlistOnly\nallow: ['*.example.com']\n"), 0o600))

	fmt.Printf("\nThe command, against only parsing its input and against a quarter of that input; medians of %d rounds\n", rounds)
	crds, objects := [2][]byte{crdDump(20 << 20), crdDump(5 << 20)}, [2][]byte{objectDump(50_000), objectDump(12_500)}
	for _, c := range []struct {
		args, what string
		inputs     [2][]byte
	}{
		{"audit -", "20 MiB of CRDs", crds},
		{"admission --policy policy.yaml --crd -", "20 MiB of CRDs", crds},
		{"scan --policy policy.yaml -", "50,000 objects", objects},
		{"learn -", "50,000 objects", objects},
	} {
		times := medianTimes([]side{commandSide(dir, c.args, c.inputs[0]), parserSide(c.inputs[0]), commandSide(dir, c.args, c.inputs[1])}, rounds)
		ratio, growth := times[0]/times[1], times[0]/times[2]
		fmt.Printf("  %-9s  %s  %.2f s  %.1fx parsing, 2x %s  %.1fx a quarter, 5x %s\n",
			strings.Fields(c.args)[0], c.what, times[0]/1e9, ratio, met(ratio <= 2), growth, met(growth <= 5))
	}
}

// buildCommand builds dialfence, with these variables set, into a new temporary folder.
func buildCommand(env ...string) (dir string) {
	dir, err := os.MkdirTemp("", "dialfence-bench")
	check(err)
	build := exec.Command("go", "-C", "../..", "build", "-o", dir, "./cmd/dialfence")
	build.Env, build.Stderr = append(os.Environ(), env...), os.Stderr
	check(build.Run())
	return dir
}

func commandSide(dir, args string, input []byte) side {
	return side{args, func() time.Duration {
		var stdout, stderr bytes.Buffer
		cmd := exec.Command(filepath.Join(dir, "dialfence"), strings.Fields(args)...)
		cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, bytes.NewReader(input), &stdout, &stderr
		start := time.Now()
		if err := cmd.Run(); err != nil || stdout.Len() < len(input)/1000 {
			log.Fatalf("dialfence %s printed %d bytes: %v\n%.2000s", args, stdout.Len(), err, &stderr)
		}
		return time.Since(start)
	}}
}

func parserSide(input []byte) side {
	return side{"parse", func() time.Duration {
		start := time.Now()
		var list yaml.Node
		if err := yaml.NewDecoder(bytes.NewReader(input)).Decode(&list); !errors.Is(err, io.EOF) {
			check(err)
		}
		return time.Since(start)
	}}
}

// crdDump returns a List of CRDs with 500 described strings each, of which 10 are URLs.
func crdDump(size int) []byte {
	r := newRand()
	words := strings.Fields("name mode policy timeout secret key path label class region token server the of for is when a to default value if set")
	word := func() string { return words[r.IntN(len(words))] }
	b := bytes.NewBufferString("apiVersion: v1\nkind: List\nitems:\n")
	for crd := 0; b.Len() < size; crd++ {
		fmt.Fprintf(b, `- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: things.g%d.example.com}
  spec:
    group: g%[1]d.example.com
    names: {kind: Thing, plural: things}
    versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
`, crd)
		const indent = "                "
		for i := range 500 {
			if i%10 == 0 {
				fmt.Fprintf(b, "%s%s%d:\n%[1]s  type: object\n%[1]s  properties:\n", indent, word(), i)
			}
			suffix := []string{"Name", "Mode", "Limit", "Value", "Format"}[r.IntN(5)]
			if i%50 == 0 {
				suffix = "URL"
			}
			fmt.Fprintf(b, "%s    %s%d%s:\n%[1]s      type: string\n%[1]s      description: Sets", indent, word(), i, suffix)
			for range 25 {
				b.WriteString(" " + word())
			}
			b.WriteString(".\n")
		}
	}
	return b.Bytes()
}

// objectDump returns a List of n objects in 500 namespaces. A third are of a kind without a profile.
func objectDump(n int) []byte {
	r := newRand()
	kinds := []string{
		"source.toolkit.fluxcd.io/v1\n  kind: GitRepository\n  spec:\n    interval: 1m0s\n    ref:\n      branch: main\n    url: https://%s/org/app.git\n",
		"keda.sh/v1alpha1\n  kind: ScaledObject\n  spec:\n    scaleTargetRef:\n      name: app\n    triggers:\n    - type: kafka\n      metadata:\n        bootstrapServers: %s:9092\n        topic: orders\n",
		"example.com/v1\n  kind: Sink\n  spec:\n    image: registry.example.com/sink:1.2.3\n    options:\n      format: json\n      to: https://%s/ingest\n",
	}
	b := bytes.NewBufferString("apiVersion: v1\nkind: List\nitems:\n")
	for i := range n {
		fmt.Fprintf(b, "- apiVersion: "+kinds[i%len(kinds)], fmt.Sprintf("h%d.example.com", r.IntN(n/10)))
		fmt.Fprintf(b, `  metadata:
    creationTimestamp: "2027-01-02T03:04:05Z"
    generation: 1
    labels:
      app.kubernetes.io/name: app-%d
    name: app-%[1]d
    namespace: team-%d
    resourceVersion: "%[1]d"
  status:
    conditions:
    - lastTransitionTime: "2027-01-02T03:04:05Z"
      reason: Succeeded
      status: "True"
      type: Ready
`, i, r.IntN(500))
	}
	return b.Bytes()
}
