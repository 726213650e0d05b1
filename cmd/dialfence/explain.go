package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

type explainOptions struct {
	policyFile, scope string
	resolve           []string
	format            *string
}

func newExplainCommand() *cobra.Command {
	var opts explainOptions
	cmd := &cobra.Command{
		Use:   "explain --policy FILE TARGET...",
		Short: "Say why a policy permits or refuses a target",
		Long: `Say why a policy permits or refuses each target, which is host:port or a URL.

It takes the steps of a dial, but never connects. A name that the policy does not
rule out is looked up in this machine's DNS, unless --resolve gives its addresses.

The exit status is 1 if a target is refused, or its name does not resolve.`,
		Example: `  dialfence explain --policy policy.yaml https://api.example.com/v1 10.20.0.7:8001
  dialfence explain --policy policy.yaml --scope team-a --resolve gnb.ran.svc=10.96.0.7 gnb.ran.svc:8001`,
		Args: atLeastOne("a target, as host:port or a URL"),
		RunE: opts.run,
	}
	cmd.Flags().StringVar(&opts.policyFile, "policy", "", "the policy `file`, or - for standard input")
	cmd.Flags().StringVar(&opts.scope, "scope", "", "also count what the policy grants to the scope of this `name`")
	cmd.Flags().StringArrayVar(&opts.resolve, "resolve", nil, "`NAME=ADDR[,ADDR]` replaces the lookup of a name; repeatable")
	opts.format = outputFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("policy"))
	return cmd
}

// An explanation holds the decisions that a dial of one target would get.
type explanation struct {
	Target     string             `json:"target"` // host:port, since a URL may have a password
	Allowed    bool               `json:"allowed"`
	Decisions  []netutil.Decision `json:"decisions"`
	Error      string             `json:"error,omitempty"`
	Suggestion string             `json:"suggestion,omitempty"`

	refused bool // by the policy, not for want of an address
}

func (o *explainOptions) run(cmd *cobra.Command, args []string) error {
	targets, err := parseTargets(args)
	if err != nil {
		return err
	}
	policy, err := readPolicy(cmd, o.policyFile)
	if err != nil {
		return err
	}
	resolver, err := newOverrideResolver(o.resolve, policy.Cluster.Domain)
	if err != nil {
		return err
	}
	dialer, err := netutil.NewDialer(policy, &netutil.Options{Resolver: resolver})
	if err != nil {
		return err
	}
	if _, granted := policy.Scopes[o.scope]; o.scope != "" && !granted {
		warn(cmd, "the policy grants nothing to the scope %s", text.Quote(o.scope))
	}
	for _, name := range resolver.unused(targets) {
		warn(cmd, "--resolve gives %s, which is not the host of any target", name)
	}

	var explanations []explanation
	for _, target := range targets {
		explanations = append(explanations, explain(cmd.Context(), dialer.Scope(o.scope), target))
	}
	if *o.format == "json" {
		err = printJSON(cmd, map[string][]explanation{"targets": explanations})
	} else {
		printExplanations(cmd.OutOrStdout(), explanations)
	}
	if err == nil && slices.ContainsFunc(explanations, func(e explanation) bool { return !e.Allowed }) {
		return errFinding
	}
	return err
}

func parseTargets(args []string) ([]netutil.Target, error) {
	targets := make([]netutil.Target, len(args))
	for i, arg := range args {
		var err error
		if strings.Contains(arg, "://") {
			targets[i], err = netutil.ParseURLTarget(arg, &netutil.URLOptions{AllowUserInfo: true})
		} else {
			targets[i], err = netutil.ParseTarget(arg)
		}
		if err != nil {
			return nil, fmt.Errorf("target %d: %w", i+1, err)
		}
	}
	return targets, nil
}

func explain(ctx context.Context, dialer *netutil.Dialer, target netutil.Target) explanation {
	decisions, err := dialer.Explain(ctx, "tcp", target.String())
	e := explanation{Target: target.String(), Allowed: err == nil, Decisions: append([]netutil.Decision{}, decisions...)}
	if err != nil {
		e.Error = err.Error()
	}
	if denied, ok := errors.AsType[*netutil.DeniedError](err); ok {
		e.refused, e.Suggestion = true, denied.Suggestion
	}
	return e
}

// printExplanations writes whether each target is permitted, and under it each decision.
func printExplanations(w io.Writer, explanations []explanation) {
	for _, e := range explanations {
		lines := e.Decisions
		switch {
		case e.Allowed:
			fmt.Fprintf(w, "%s is permitted\n", e.Target)
		case e.refused:
			// The error repeats the first decision, and adds what would permit the target.
			fmt.Fprintf(w, "%s is refused\n  %s\n", e.Target, strings.TrimPrefix(e.Error, netutil.ErrDenied.Error()+": "))
			lines = lines[min(len(lines), 1):]
		default:
			fmt.Fprintf(w, "%s is not ruled out, but has no address to check\n  %s; give one with --resolve\n", e.Target, e.Error)
		}
		for _, decision := range lines {
			fmt.Fprintf(w, "  %s\n", decision)
		}
	}
}
