package configfile

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// startWriting leaves the first half of a policy in a file that is still open.
func startWriting(t *testing.T, path string) (finish func()) {
	file, err := os.Create(path)
	require.NoError(t, err)
	_, err = file.WriteString("allow ")
	require.NoError(t, err)
	return func() {
		_, err := file.WriteString("deny")
		require.NoError(t, err)
		require.NoError(t, file.Close())
	}
}

func TestAFileIsNotReadWhileItsWriterHasPaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "policy.yaml")
		finish := startWriting(t, path)
		_, err := Read(path)
		require.ErrorIs(t, err, errBeingWritten)

		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		time.AfterFunc(30*time.Second, finish)
		var applied []string
		Follow(ctx, path, time.Second, func(data []byte, err error) {
			if err == nil {
				applied = append(applied, string(data))
			}
		})
		require.Equal(t, []string{"allow deny"}, applied)

		time.AfterFunc(time.Second, startWriting(t, path))
		data, err := Read(path)
		require.NoError(t, err)
		require.Equal(t, "allow deny", string(data))
	})
}

func TestTheWatchSeesAnotherUsersWriter(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "policy.yaml"), filepath.Join(t.TempDir(), "link")
	startWriting(t, path)()
	require.NoError(t, os.Symlink(path, link))
	direct, linked := newWriterWatch(path), newWriterWatch(link)
	defer direct.close()
	defer linked.close()

	defer startWriting(t, path+".other")()
	require.False(t, direct.sawWriter(), "another file of the folder")

	finish := startWriting(t, path)
	require.True(t, direct.sawWriter())
	require.True(t, direct.sawWriter(), "the writer has only paused")
	require.True(t, linked.sawWriter())
	finish()
	require.False(t, direct.sawWriter())
	require.False(t, linked.sawWriter())

	require.NoError(t, os.Remove(path))
	defer startWriting(t, path)()
	require.True(t, direct.sawWriter(), "the file is created anew")

	startWriting(t, path+".new")()
	require.NoError(t, os.Rename(path+".new", path))
	require.False(t, direct.sawWriter(), "a finished file has replaced it")
}
