package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dialfence/dialfence/examples/internal/controller"
	"github.com/dialfence/dialfence/netutil"
)

func bindExplain(flags *flag.FlagSet) action {
	namespace := flags.String("namespace", "", "check as for a resource in this `namespace`, whose scope then counts")
	return func(ctx context.Context, s *settings, address string, stdout, stderr io.Writer) error {
		return explain(ctx, s, *namespace, address, nil, stdout, stderr)
	}
}

// explain prints each decision that a push to address would meet. The error is
// the one that the push would get. A nil resolver is the system's.
func explain(ctx context.Context, s *settings, namespace, address string, resolver netutil.Resolver, stdout, stderr io.Writer) error {
	policy, err := s.policy()
	if err != nil {
		return err
	}
	if s.policyFile == "" && s.allow.Len() == 0 {
		fmt.Fprintln(stderr, "warning: no policy was given, so every destination is permitted; repeat the controller's flags")
	}
	if namespace == "" && len(policy.Scopes) > 0 {
		fmt.Fprintln(stderr, "warning: without --namespace no grant counts; an entry under allow would be for every namespace")
	}
	candidate, err := s.candidate()
	if err != nil {
		return err
	}
	var decisions []netutil.Decision
	dialer, err := netutil.NewDialer(policy, &netutil.Options{
		Resolver: resolver,
		Timeout:  controller.DefaultTimeout,
		Observe:  func(_ context.Context, d netutil.Decision) { decisions = append(decisions, d) },
	})
	if err != nil {
		return err
	}
	if err := dialer.SetCandidate(candidate); err != nil {
		return err
	}
	_, err = dialer.Scope(namespace).Resolve(ctx, "tcp", address)
	if errors.Is(err, netutil.ErrInvalidTarget) {
		return usageError{err}
	}
	if len(decisions) == 0 {
		return err
	}

	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POLICY\tADDRESS\tCLASS\tVERDICT\tREASON\tENTRY")
	for _, d := range decisions {
		printDecision(table, "in force", &d)
		if d.Candidate != nil {
			printDecision(table, "candidate", d.Candidate)
		}
	}
	return errors.Join(table.Flush(), err)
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
