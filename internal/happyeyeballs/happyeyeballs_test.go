package happyeyeballs_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/happyeyeballs"
)

var errRefused = errors.New("refused")

func noPriority(error) int { return 0 }

func silent(ctx context.Context) (net.Conn, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func refused(context.Context) (net.Conn, error) { return nil, errRefused }

func accepted(context.Context) (net.Conn, error) {
	conn, _ := net.Pipe()
	return conn, nil
}

func TestInterleave(t *testing.T) {
	is4 := func(s string) bool { return s[0] == '4' }
	require.Equal(t, strings.Fields("6a 4a 6b 4b 6c"), happyeyeballs.Interleave(strings.Fields("6a 6b 6c 4a 4b"), is4))
	require.Len(t, happyeyeballs.Interleave(slices.Repeat([]string{"4"}, 100), is4), 64)
}

func TestALaterAttemptReplacesAnyButTheOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		cancelled := make([]time.Duration, 5)
		var attempts []happyeyeballs.Attempt
		for i := range cancelled {
			attempts = append(attempts, func(ctx context.Context) (net.Conn, error) {
				defer func() { cancelled[i] = time.Since(start) / time.Millisecond }()
				return silent(ctx)
			})
		}
		result, err := happyeyeballs.Race(t.Context(), append(attempts, accepted), noPriority)
		require.NoError(t, err)
		require.Equal(t, 5, result.Winner)
		synctest.Wait()
		require.Equal(t, []time.Duration{2000, 1750, 2000, 2000, 2000}, cancelled)
	})
}

func TestTheErrorIsNotThatOfAReplacedAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		result, err := happyeyeballs.Race(ctx, []happyeyeballs.Attempt{silent, silent, silent, silent, refused}, noPriority)
		require.Equal(t, 5, result.Started)
		require.ErrorIs(t, err, errRefused)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, context.Canceled)
	})
}

func TestRaceOnceRepeatsTheResultOfAFinishedRace(t *testing.T) {
	for want, second := range map[error]happyeyeballs.Attempt{nil: accepted, errRefused: refused} {
		synctest.Test(t, func(t *testing.T) {
			races := 0
			connect := happyeyeballs.RaceOnce(func(context.Context) ([]happyeyeballs.Attempt, error) {
				races++
				if races == 1 {
					return []happyeyeballs.Attempt{silent}, nil
				}
				return []happyeyeballs.Attempt{refused, second}, nil
			}, noPriority)

			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := connect(ctx)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			for range 3 {
				_, err = connect(t.Context())
				require.ErrorIs(t, err, want)
			}
			require.Equal(t, 2, races, "the interrupted race does not count")
		})
	}
}
