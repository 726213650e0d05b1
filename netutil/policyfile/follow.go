package policyfile

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/dialfence/dialfence/internal/configfile"
	"github.com/dialfence/dialfence/netutil"
)

// Options configure [Follow].
type Options struct {
	// Interval is the time between two reads of the file. The default is 1 s.
	Interval time.Duration

	// OnError is told once about each content that was not applied, and why. The
	// default logs it with log/slog.
	OnError func(error)

	// OnWarning gets each of [netutil.Policy.Warnings] for a policy that was
	// applied. The default logs it with log/slog.
	OnWarning func(warning string)
}

// Follow calls apply with the policy in a file, and again whenever its content
// changes, until ctx ends. It blocks. opts may be nil.
//
// It reads by path each time, so it follows the symbolic links that a mounted
// ConfigMap swaps. It acts only on content that two reads in a row found, so a
// change takes up to two intervals.
//
// On Linux it waits while a writer has the file open. Elsewhere, replace the file
// by renaming a finished one over it, as the kubelet does.
//
// A file that is missing, empty or invalid, or whose tests fail, is reported and
// not applied, which leaves the last good policy in force.
//
// The file is the whole policy. To keep flags or grants from elsewhere, have
// apply merge them in before it calls SetPolicy.
func Follow(ctx context.Context, path string, apply func(netutil.Policy) error, opts *Options) {
	var o Options
	if opts != nil {
		o = *opts
	}
	if o.Interval <= 0 {
		o.Interval = time.Second
	}
	if o.OnError == nil {
		o.OnError = func(err error) { slog.ErrorContext(ctx, "keeping the last good policy", "error", err) }
	}

	if o.OnWarning == nil {
		o.OnWarning = func(warning string) { logWarning(path, warning) }
	}

	configfile.Follow(ctx, path, o.Interval, func(data []byte, err error) {
		if err == nil {
			err = applyFile(path, data, apply, o.OnWarning)
		}
		if err != nil {
			o.OnError(err)
		}
	})
}

func applyFile(path string, data []byte, apply func(netutil.Policy) error, warn func(string)) error {
	p, err := Parse(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	warnings := p.Warnings() // before apply, which may change p's maps
	if err := apply(p); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, warning := range warnings {
		warn(warning)
	}
	return nil
}
