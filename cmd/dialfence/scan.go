package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/cmd/dialfence/internal/scan"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/manifest"
	"github.com/dialfence/dialfence/netutil"
)

func newScanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan [--policy FILE] [--fields FILE] FILE...",
		Short: "List the destinations that objects name, and those that a policy refuses",
		Long: `List the destinations that Kubernetes objects name. It prints hosts and ports, and
never a field's value. It skips Secrets and status. Each is found by one of

  profile  the built-in profile of the object's kind
  schema   the guess of "dialfence audit", if the kind's CRD is among the files
  fields   an entry of --fields or --adjust
  value    a string in any other field that is plainly a URL or a host:port

With --policy it checks each in the scope of its object's namespace, and a refusal
is a finding. For all but "value", that is the verdict of "dialfence admission".`,
		Example: `  kubectl get gitrepositories,scaledobjects -A -o yaml | dialfence scan -
  kustomize build overlays/prod | dialfence scan --policy policy.yaml -
  dialfence scan -o fields crds.yaml objects.yaml > found.yaml`,
		Args: atLeastOne("a file with objects, or - for standard input"),
	}
	s := newScanner(cmd)
	policyFile := cmd.Flags().String("policy", "", "the policy `file` to check against")
	format := outputFlag(cmd, "fields")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		var policy *netutil.Policy
		if cmd.Flags().Changed("policy") {
			p, err := readPolicy(cmd, *policyFile)
			if err != nil {
				return err
			}
			policy = &p
		}
		for _, path := range paths {
			data, err := readFile(cmd, path)
			if err != nil {
				return err
			}
			if err := s.add(path, data); err != nil {
				return inFile(path, err)
			}
		}
		if !s.hasInput {
			return errors.New("there is no Kubernetes object; `kubectl get KIND -A -o yaml` prints those of a cluster")
		}
		found, err := s.scan(policy)
		if err != nil {
			return err
		}
		return s.print(*format, found, policy != nil)
	}
	return cmd
}

// A scanner gathers the files of scan and of learn.
type scanner struct {
	cmd                     *cobra.Command
	fieldFiles, adjustFiles []string

	files    []objectFile
	crds     []admission.CRD
	checker  *admission.Checker // made by scan
	hasInput bool               // a file had an object, or an empty List
}

type objectFile struct {
	path    string
	objects []manifest.Object
}

func newScanner(cmd *cobra.Command) *scanner {
	s := &scanner{cmd: cmd}
	cmd.Flags().StringArrayVar(&s.fieldFiles, "fields", nil, "a `file` of fields that replaces the profiles and the guess; may be repeated")
	cmd.Flags().StringArrayVar(&s.adjustFiles, "adjust", nil, "a `file` of fields that changes only the paths that it names; may be repeated")
	return s
}

func (s *scanner) add(path string, data []byte) error {
	objects, err := manifest.Read(bytes.NewReader(data))
	if err != nil {
		return err
	}
	withoutKind := slices.IndexFunc(objects, func(o manifest.Object) bool { return o.Kind == "" })
	if withoutKind >= 0 {
		warn(s.cmd, "%s: line %d: skipping what has no kind", displayName(path), objects[withoutKind].Line(""))
		objects = slices.DeleteFunc(objects, func(o manifest.Object) bool { return o.Kind == "" })
	}
	s.hasInput = s.hasInput || len(objects) > 0 || withoutKind < 0 && bytes.Contains(data, []byte("items"))
	s.files = append(s.files, objectFile{path, objects})
	if !slices.ContainsFunc(objects, func(o manifest.Object) bool { return o.Kind == "CustomResourceDefinition" }) {
		return nil
	}
	crds, err := admission.ReadCRDs(objects)
	s.crds = append(s.crds, crds...)
	return err
}

// scan returns the destinations in the files. policy may be nil.
func (s *scanner) scan(policy *netutil.Policy) (all []scan.Destination, err error) {
	var opts admission.Options
	if opts.Fields, err = readFieldFiles(s.cmd, s.fieldFiles); err != nil {
		return nil, err
	}
	if opts.Adjust, err = readFieldFiles(s.cmd, s.adjustFiles); err != nil {
		return nil, err
	}
	if s.checker, err = admission.NewChecker(s.crds, policy, &opts); err != nil {
		return nil, err
	}
	if len(opts.Fields) == 0 {
		for _, f := range s.checker.Unguarded() {
			warnOfUnknownField(s.cmd, f)
		}
	}
	for _, file := range s.files {
		found, err := scan.Objects(file.objects, s.checker, policy)
		if err != nil {
			return nil, inFile(file.path, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func (s *scanner) print(format string, found []scan.Destination, hasPolicy bool) (err error) {
	cmd := s.cmd
	switch format {
	case "json":
		err = printJSON(cmd, map[string][]scan.Destination{"destinations": append([]scan.Destination{}, found...)})
	case "fields":
		_, err = cmd.OutOrStdout().Write(scanFieldsFile(found, s.checker))
	default:
		err = printDestinations(cmd, found, hasPolicy)
	}
	if err != nil || !hasPolicy {
		return err
	}
	refused := 0
	for _, d := range found {
		if !*d.Allowed {
			refused++
		}
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "The policy refuses %d of %d destinations.\n", refused, len(found))
	if refused > 0 {
		return errFinding
	}
	return nil
}

func printDestinations(cmd *cobra.Command, found []scan.Destination, hasPolicy bool) error {
	if len(found) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "No destination was found.")
		return nil
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		if !hasPolicy {
			cells = cells[:len(cells)-1]
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("OBJECT", "FIELD", "TARGET", "FOUND BY", "VERDICT")
	for _, d := range found {
		verdict := "permitted"
		if d.Reason != "" {
			verdict = "refused: " + d.Reason
		}
		if d.Target == "" {
			verdict += " (" + text.Safe(d.Message, 300) + ")"
		}
		row(d.Object(), text.Safe(d.Path, 300), cmp.Or(d.Target, "(unreadable)"), d.FoundBy, verdict)
	}
	return errors.Join(table.Flush(), out.Flush())
}

// scanFieldsFile returns an entry for each field that has a destination, and a comment where admission could not guard it.
func scanFieldsFile(found []scan.Destination, checker *admission.Checker) []byte {
	entries, comments := map[string][]admission.Field{}, map[string]bool{}
	for _, d := range found {
		f, why := d.Field, ""
		if f == nil {
			why = "the destination is not the whole value"
		} else if _, err := fieldpath.Parse(f.Path); err != nil {
			why = "its path cannot be written"
		} else if !strings.Contains(f.Group, ".") {
			why = "it is not a custom resource"
		}
		switch {
		case why == "" && d.FoundBy == "value":
			entries[fmt.Sprintln(f.Group, f.Kind, f.Path, f.When)] = []admission.Field{*f}
		case why == "":
			entries[fmt.Sprintln(f.Group, f.Kind, f.Path)] = checker.Entries(f)
		case d.Target != "":
			comments["# Not covered: "+text.Safe(d.Kind+" "+d.Path, 500)+": "+why+".\n"] = true
		}
	}
	var sorted []admission.Field
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		sorted = append(sorted, entries[key]...)
	}
	const header = `# The fields in which these objects name a destination. Remove those that are not dialed, and
# give the file to "dialfence admission": with --adjust to add them, or --fields to guard no others.
fields:
`
	return slices.Concat([]byte(header), formatEntries(sorted), []byte(strings.Join(slices.Sorted(maps.Keys(comments)), "")))
}
