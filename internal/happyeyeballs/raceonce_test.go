package happyeyeballs_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/happyeyeballs"
)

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
