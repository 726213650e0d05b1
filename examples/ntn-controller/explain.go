package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/examples/internal/controller"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
)

// An explainer answers the subcommand explain.
type explainer struct {
	namespace string
	fetch     bool
	resolver  netutil.Resolver // nil is the system's
}

func explainCommand(s *settings) *cobra.Command {
	e := &explainer{}
	cmd := &cobra.Command{
		Use:   "explain host:port|URL",
		Short: "Check a gNB's endpoint or a source's URL, without connecting",
		Example: `  ntn-controller explain --policy-file=policy.yaml --namespace=ran gnb.ran.svc:8001
  ntn-controller explain --fetch-policy-file=fetch.yaml https://mirror.example.com/gp.json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError{errors.New("explain takes one host:port or URL")}
			}
			return e.explain(cmd.Context(), s, args[0], cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&e.namespace, "namespace", "", "check as for a resource in this `namespace`, whose scope then counts")
	cmd.Flags().BoolVar(&e.fetch, "fetch", false, "ask the fetch policy about host:port; it is always the one asked about an http or https URL")
	return cmd
}

// explain prints each decision that a connection to target would meet. The error
// is the one that the connection would get.
func (e *explainer) explain(ctx context.Context, s *settings, target string, stdout, stderr io.Writer) error {
	config, address, err := e.choosePath(s, target)
	if err != nil {
		return usageError{err}
	}
	egress, err := config.New(&egressconfig.Options{
		Dialer:     netutil.Options{Resolver: e.resolver, Timeout: controller.DefaultTimeout},
		Logger:     slog.New(slog.DiscardHandler),
		ShowErrors: true,
	})
	if err != nil {
		return err
	}
	if config == &s.push && s.sidecarOnly {
		warn(stderr, "no policy was given, so only "+sidecar+" is permitted; repeat the controller's flags")
	}
	warn(stderr, egress.Policy().Warnings()...)
	if e.namespace == "" && len(egress.Policy().Scopes) > 0 {
		warn(stderr, "without --namespace no scope counts; an entry under allow would be for every namespace")
	}

	decisions, err := egress.Dialer().Scope(e.namespace).Explain(ctx, "tcp", address)
	if errors.Is(err, netutil.ErrInvalidTarget) {
		return usageError{err}
	}
	return errors.Join(printDecisions(stdout, decisions), err)
}

// choosePath returns the policy to ask about target, and target as host:port.
func (e *explainer) choosePath(s *settings, target string) (*egressconfig.Config, string, error) {
	if scheme, _, _ := strings.Cut(strings.ToLower(target), "://"); scheme == "http" || scheme == "https" {
		parsed, err := netutil.ParseURLTarget(target, nil)
		return &s.fetch, parsed.String(), err
	}
	if e.fetch {
		return &s.fetch, target, nil
	}
	return &s.push, target, nil
}

func printDecisions(w io.Writer, decisions []netutil.Decision) error {
	if len(decisions) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POLICY\tADDRESS\tCLASS\tVERDICT\tREASON\tENTRY")
	for _, d := range decisions {
		printDecision(table, "in force", &d)
		if d.Candidate != nil {
			printDecision(table, "candidate", d.Candidate)
		}
	}
	return table.Flush()
}

func printDecision(w io.Writer, policy string, d *netutil.Decision) {
	address, class, verdict, entry := d.Addr.String(), d.Class.String(), "denied", ""
	if !d.Addr.Addr().IsValid() {
		address, class = fmt.Sprintf("%s:%d", d.Host, d.Addr.Port()), "-"
	}
	if d.Allowed {
		verdict = "allowed"
	}
	if !d.Entry.IsZero() {
		entry = d.Entry.String()
	}
	fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", policy, address, class, verdict, d.Reason, cmp.Or(entry, "-"))
}
