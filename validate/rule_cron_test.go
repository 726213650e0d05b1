package validate

import (
	"testing"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/require"
)

func FuzzCron(f *testing.F) {
	f.Add("*/15 0-6,22 ? jan-DEC/2 mon-fri")
	f.Add("TZ=UTC")
	rule := Cron()
	f.Fuzz(func(t *testing.T, s string) {
		if len(rule.Check(nil, s)) == 0 {
			_, err := cron.ParseStandard(s)
			require.NoError(t, err)
		}
	})
}
