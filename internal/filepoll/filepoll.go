// Package filepoll notices changes to a file by reading it at intervals. Unlike
// inotify, that follows the symbolic links that a mounted ConfigMap swaps, and
// works on every file system.
package filepoll

import (
	"context"
	"crypto/sha256"
	"time"
)

// Follow calls read once per interval until ctx ends. It calls changed with the
// first result, and then with each result that differs from the last one that it
// passed on. An error is a result too, so a missing file is reported once.
//
// A result counts only when two reads in a row agree, which skips a file that
// is being written quickly. It does not skip one whose writer has paused.
func Follow(ctx context.Context, interval time.Duration, read func() ([]byte, error), changed func(data []byte, err error)) {
	var previous, handled version
	for ctx.Err() == nil {
		data, err := read()
		current := versionOf(data, err)
		if current == previous && current != handled {
			handled = current
			changed(data, err)
		}
		previous = current

		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}

// A version identifies what one read found. No read gives the zero version.
type version struct {
	sum [sha256.Size]byte
	err string
}

func versionOf(data []byte, err error) version {
	if err != nil {
		return version{err: err.Error()}
	}
	return version{sum: sha256.Sum256(data)}
}
