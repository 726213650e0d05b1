// Package configfile reads the files that admins edit, up to a size limit, and
// follows them as they change. On Linux it returns no content while a writer has
// the file open: the first half of a policy may permit more than the whole.
package configfile

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// MaxBytes is the size limit of a file.
const MaxBytes = 64 << 20

// writerPatience is how long Read waits for a writer to close the file.
const writerPatience = 3 * time.Second

var (
	// ErrTooLarge reports input of more than MaxBytes.
	ErrTooLarge = errors.New("the file is larger than 64 MiB, which is the limit")

	errBeingWritten = errors.New("a program has the file open for writing, so it may be incomplete")
)

// ReadAll reads r to its end, or fails with ErrTooLarge.
func ReadAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if len(data) > MaxBytes {
		return nil, ErrTooLarge
	}
	return data, err
}

// Read returns the content of a file. It waits a few seconds for a writer to
// close the file, and then fails. The error is a *fs.PathError.
func Read(path string) ([]byte, error) {
	deadline := time.Now().Add(writerPatience)
	for {
		data, err := read(path, nil)
		if !errors.Is(err, errBeingWritten) || time.Now().After(deadline) {
			return data, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// read reads a file once, unless it has a writer. watch may be nil.
func read(path string, watch *writerWatch) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	hasWriter, known := lockOutWriters(file)
	data, err := ReadAll(file)
	if !known && watch != nil {
		hasWriter = watch.sawWriter()
	}
	switch {
	case hasWriter:
		return nil, &fs.PathError{Op: "read", Path: path, Err: errBeingWritten}
	case errors.Is(err, ErrTooLarge):
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return data, err
}

// Follow reads a file once per interval until ctx ends. It calls changed with
// the first result, and then with each result that differs from the last one
// that it passed on. An error is a result too, so a missing file is reported once.
//
// Reading by path follows the symbolic links that a mounted ConfigMap swaps, and
// works on every file system.
func Follow(ctx context.Context, path string, interval time.Duration, changed func(data []byte, err error)) {
	FollowSignals(ctx, path, interval, nil, changed)
}

// FollowSignals is Follow, except that a signal on now has a change passed on at once.
func FollowSignals(ctx context.Context, path string, interval time.Duration, now <-chan os.Signal, changed func(data []byte, err error)) {
	watch := newWriterWatch(path)
	defer watch.close()
	poll(ctx, interval, now, func() ([]byte, error) { return read(path, watch) }, changed)
}

// poll counts a result only when two reads in a row agree. That skips a file
// that several commands write one after another.
func poll(ctx context.Context, interval time.Duration, now <-chan os.Signal, read func() ([]byte, error), changed func(data []byte, err error)) {
	var previous, handled version
	signaled := false
	for ctx.Err() == nil {
		data, err := read()
		current := versionOf(data, err)
		if (current == previous || signaled) && current != handled {
			handled = current
			changed(data, err)
		}
		previous, signaled = current, false

		select {
		case <-ctx.Done():
		case <-time.After(interval):
		case <-now:
			signaled = true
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
