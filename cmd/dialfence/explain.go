package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/internal/destination"
	"github.com/dialfence/dialfence/internal/host"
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
		Long: `Say why a policy permits or refuses each target. A target may be in any form that
admission takes: host:port, a URL, git@host:path, a host with or without a path
(on port 443), or a comma list of those.

It takes the steps of a dial, but never connects. A name that the policy does not
rule out is looked up in this machine's DNS, unless --resolve gives its addresses.

The exit status is 1 if a target is refused, or its name does not resolve.`,
		Example: `  dialfence explain --policy policy.yaml https://api.example.com/v1 10.20.0.7:8001 git@github.com:org/repo.git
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
	for i, arg := range args {
		if _, err := destination.Any().Parse(arg, nil); err != nil {
			warn(cmd, "admission refuses the form of target %d: %v", i+1, err)
		}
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

// parseTargets reads each argument as admission reads a field of unknown form.
func parseTargets(args []string) ([]netutil.Target, error) {
	var targets []netutil.Target
	for i, arg := range args {
		destinations, err := destination.Any().Parse(arg, nil)
		if err != nil {
			// A Dialer also takes an international name.
			target, dialErr := parseDialTarget(arg)
			if dialErr != nil {
				return nil, fmt.Errorf("target %d: %w", i+1, err)
			}
			targets = append(targets, target)
		}
		for _, d := range destinations {
			targets = append(targets, netutil.Target{Host: netutil.Host(d.Target.Host), Port: d.Target.Port})
		}
	}
	return targets, nil
}

func parseDialTarget(s string) (netutil.Target, error) {
	if strings.Contains(s, "://") {
		return netutil.ParseURLTarget(s, &netutil.URLOptions{AllowUserInfo: true})
	}
	return netutil.ParseTarget(s)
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

// An overrideResolver answers for the names of --resolve, and asks the system for the rest.
type overrideResolver struct {
	clusterDomain string
	addrs         map[string][]netip.Addr // by key
}

func newOverrideResolver(overrides []string, clusterDomain string) (*overrideResolver, error) {
	r := &overrideResolver{clusterDomain, map[string][]netip.Addr{}}
	for _, override := range overrides {
		if err := r.add(override); err != nil {
			return nil, fmt.Errorf("--resolve %s: %w", text.Quote(override), err)
		}
	}
	return r, nil
}

func (r *overrideResolver) add(override string) error {
	name, list, ok := strings.Cut(override, "=")
	h, err := netutil.ParseHost(strings.TrimSpace(name))
	if !ok || err != nil || h.Name == "" {
		return errors.New("write NAME=ADDR, without a port, as in api.example.com=192.0.2.7")
	}
	for item := range strings.SplitSeq(list, ",") {
		addr, err := netip.ParseAddr(strings.Trim(item, " []"))
		if err != nil {
			return fmt.Errorf("%s is not an IP address", text.Quote(item))
		}
		r.addrs[r.key(h.Name)] = append(r.addrs[r.key(h.Name)], addr)
	}
	return nil
}

// key is the same for each spelling of a name.
func (r *overrideResolver) key(name string) string {
	name = strings.TrimSuffix(name, ".")
	if short, _, isService := host.ServiceNames(name, r.clusterDomain); isService {
		return short
	}
	return name
}

func (r *overrideResolver) LookupNetIP(ctx context.Context, network, name string) ([]netip.Addr, error) {
	if addrs, ok := r.addrs[r.key(name)]; ok {
		return addrs, nil
	}
	return net.DefaultResolver.LookupNetIP(ctx, network, name)
}

// unused returns the names that no target has.
func (r *overrideResolver) unused(targets []netutil.Target) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.addrs)), func(key string) bool {
		return slices.ContainsFunc(targets, func(t netutil.Target) bool { return r.key(t.Name) == key })
	})
}
