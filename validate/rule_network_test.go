package validate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	v "github.com/dialfence/dialfence/validate"
)

func FuzzWhatValidatesCanBeDialled(f *testing.F) {
	f.Add("[::ffff:10.0.0.1]:443")
	f.Add("wss://a.example:8001/b?c#d")
	policy := netutil.Policy{Posture: netutil.Unrestricted()}
	hostPort, url := v.HostPort(), v.URL("https", "wss")
	f.Fuzz(func(t *testing.T, s string) {
		if len(hostPort.Check(root, s)) == 0 {
			require.NotErrorIs(t, policy.Check(s), netutil.ErrInvalidTarget)
		}
		if len(url.Check(root, s)) == 0 {
			require.NotErrorIs(t, policy.CheckURL(s), netutil.ErrInvalidTarget)
		}
	})
}
