package main

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dialfence/dialfence/internal/configfile"
)

// A reloader keeps a running command's settings in step with their files.
type reloader struct {
	cmd *cobra.Command
	log *slog.Logger

	// onLoad, if not nil, is told whether a setting's present files are in force.
	onLoad func(setting string, ok bool)

	mu       sync.Mutex // so that one apply function runs at a time
	settings []*setting
}

// A setting comes from one file, or from several that must match, as a certificate and its key do.
type setting struct {
	name    string
	paths   []string
	apply   func(contents [][]byte) error
	applied [][]byte
}

// load reads the files of a setting, and calls apply now and after each change. If
// apply fails, it must leave the last good value in force.
func (r *reloader) load(name string, apply func(contents [][]byte) error, paths ...string) error {
	s := &setting{name: name, paths: paths, apply: apply}
	r.settings = append(r.settings, s)
	_, err := r.update(s, "", nil, nil)
	return err
}

// update applies the content of s's files, unless it is in force. The file at
// path, if any, has been read already, with the result data or readErr.
func (r *reloader) update(s *setting, path string, data []byte, readErr error) (changed bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.onLoad != nil {
		defer func() { r.onLoad(s.name, err == nil) }()
	}
	contents := make([][]byte, len(s.paths))
	for i, p := range s.paths {
		switch {
		case p == path:
			contents[i], err = data, inFile(p, readErr)
		case p == "-" && s.applied != nil:
			contents[i] = s.applied[i]
		default:
			contents[i], err = readFile(r.cmd, p)
		}
		if err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, s.applied, bytes.Equal) {
		return false, nil
	}
	if err := s.apply(contents); err != nil {
		return false, inFile(s.paths[0], err)
	}
	s.applied = contents
	return true, nil
}

// start applies each change of a file within two seconds, or at once on SIGHUP, until stop is called.
func (r *reloader) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	for _, s := range r.settings {
		for _, path := range s.paths {
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP) // for standard input too, or it would end the program
			following.Go(func() {
				defer signal.Stop(hangups)
				if path != "-" {
					r.follow(ctx, s, path, hangups)
				}
				<-ctx.Done()
			})
		}
	}
	return func() {
		cancel()
		following.Wait()
	}
}

func (r *reloader) follow(ctx context.Context, s *setting, path string, hangups <-chan os.Signal) {
	configfile.FollowSignals(ctx, path, time.Second, hangups, func(data []byte, readErr error) {
		if changed, err := r.update(s, path, data, readErr); err != nil {
			r.log.Error("Not reloaded; keeping the last good "+s.name, "error", err)
		} else if changed {
			r.log.Info("Reloaded the "+s.name, "file", s.paths[0])
		}
	})
}
