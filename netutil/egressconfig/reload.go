package egressconfig

import (
	"context"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// A LoadResult says whether a file's present content is in use.
type LoadResult struct {
	Path      string
	Candidate bool  // Path is the Config's CandidateFile
	Err       error // why the last good content stays in use instead; nil if the file loaded
}

// follow applies each new content of file.Path until ctx ends.
func (e *Egress) follow(ctx context.Context, file LoadResult, apply func(netutil.Policy) error) {
	onError := func(err error) {
		e.opts.Logger.Error("Not reloaded; the last good policy stays", "file", file.Path, "error", err)
		e.reportLoad(LoadResult{Path: file.Path, Candidate: file.Candidate, Err: err})
	}
	policyfile.Follow(ctx, file.Path, func(p netutil.Policy) error {
		if err := apply(p); err != nil {
			return err
		}
		e.reportLoad(file)
		return nil
	}, &policyfile.Options{
		Interval:  e.opts.ReloadInterval,
		OnError:   onError,
		OnWarning: func(string) {}, // apply logs them, if the policy has changed
	})
}

func (e *Egress) reportLoad(result LoadResult) {
	if e.opts.OnLoad != nil && result.Path != "" {
		e.opts.OnLoad(result)
	}
}
