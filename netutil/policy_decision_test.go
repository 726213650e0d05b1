package netutil_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestADecisionReadsBackFromJSON(t *testing.T) {
	p := policy(t, `posture: AllowlistOnly, deny: "[fd00::/64]:80-90", scopes: {team: "*.svc.:8001"}`)
	denied, ok := errors.AsType[*netutil.DeniedError](p.Check("a.example:443"))
	require.True(t, ok)
	withCandidate := p.Scope("team").Decide("gnb.svc", addrPort("10.0.0.1:8001"))
	withCandidate.Candidate, withCandidate.Revoked = &denied.Decision, true

	decisions := []netutil.Decision{denied.Decision, withCandidate, p.Decide("", addrPort("[fd00::1]:80"))}
	for r := netutil.ReasonInvalid; r.String() != "unknown"; r++ {
		decisions = append(decisions, netutil.Decision{Reason: r})
	}
	for _, d := range decisions {
		data, err := json.Marshal(d)
		require.NoError(t, err)
		var again netutil.Decision
		require.NoError(t, json.Unmarshal(data, &again))
		require.Equal(t, d, again, "%s", data)
	}

	data, err := json.Marshal(decisions[2])
	require.NoError(t, err)
	require.JSONEq(t, `{"Allowed": false, "Listed": false, "Revoked": false, "Reason": "deny_listed", "Class": ["Private"],
		"Host": "", "Addr": "[fd00::1]:80", "Entry": "[fd00::/64]:80-90", "Scope": "", "Candidate": null}`, string(data))

	require.ErrorContains(t, json.Unmarshal([]byte(`{"Reason": "whim"}`), new(netutil.Decision)), "not a reason")
	require.ErrorContains(t, json.Unmarshal([]byte(`{"Entry": "10.0.0.1/8"}`), new(netutil.Decision)), "host bits")
}
