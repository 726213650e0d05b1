package configfile

import (
	"context"
	"fmt"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFollowReportsEachStableResultOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		reads := []string{"a", "a", "a", "half", "a", "a", "missing", "missing", "missing", "b", "b"}
		read := func() ([]byte, error) {
			content := reads[0]
			if reads = reads[1:]; len(reads) == 0 {
				stop()
			}
			if content == "missing" {
				return nil, fs.ErrNotExist
			}
			return []byte(content), nil
		}
		var got []string
		poll(ctx, time.Second, nil, read, func(data []byte, err error) { got = append(got, fmt.Sprintf("%s/%v", data, err)) })
		require.Equal(t, []string{"a/<nil>", "/file does not exist", "b/<nil>"}, got)
	})
}
