package ocudu

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/internal/ocudu/ocudutest"
)

const stamp = `"timestamp":"2026-12-25T05:16:23.409"`

var replies = map[string]Verdict{
	`{"cmd":"ntn_config_update",` + stamp + `}`:                              Accepted,
	`{"cmd":"ntn_config_update","more":1,` + stamp + `}`:                     Accepted,
	`{"cmd":"ntn_config_update","error":"",` + stamp + `}`:                   Malformed,
	`{"error":"'cmd' object is missing",` + stamp + `}`:                      Malformed,
	`{"cmd":"ntn_config_update","error":"x value is in past",` + stamp + `}`: EpochInPast,
	`{"cmd":"ntn_config_update","error":null,` + stamp + `}`:                 Foreign,
	`{"cmd":"ntn_config_update","error":{"code":1},` + stamp + `}`:           Foreign,
	`{"cmd":"ntn_config_update","cells":[]}`:                                 Foreign, // an echo
	`{"cmd":"ntn_config_update"}`:                                            Accepted,
	`{"cmd":"ntn_config_update","cells":[],` + stamp + `}`:                   Foreign,
	`{"CMD":"ntn_config_update",` + stamp + `}`:                              Foreign,
	`{"cmd":"ssb_set",` + stamp + `}`:                                        Foreign,
	`{` + stamp + `}`:                                                        Foreign,
	`{"error":"Bad Request","status":400,` + stamp + `}`:                     Foreign,
	`{"error":"Bad Request","timestamp":"2026-12-25T05:16:23Z"}`:             Foreign,
	`{"error":"unauthorized"}`:                                               Foreign,
	`{"cmd":"ntn_config_update",` + stamp + `} trailing`:                     Foreign,
	`{}`: Foreign, `null`: Foreign, `[]`: Foreign, `ok`: Foreign, ``: Foreign,
}

func TestReadReply(t *testing.T) {
	for reply, want := range replies {
		require.Equal(t, want, ReadReply([]byte(reply)).Verdict, reply)
	}
	reply := ReadReply([]byte(`{"cmd":"ntn_config_update",` + stamp + `}`))
	require.Equal(t, time.Date(2026, 12, 25, 5, 16, 23, 409e6, time.UTC), reply.Clock)
}

func TestReadReplyConformance(t *testing.T) {
	special := map[string]Verdict{
		"err_unknown_command":                   UnknownCommand,
		"err_metrics_subscribe_not_enabled":     UnknownCommand,
		"err_second_cell_stale_nothing_applied": EpochInPast,
		"err_epoch_in_seconds":                  EpochInPast,
		"err_unknown_cell_other_cell_applied":   CellRefused,
		"err_plmn_six_digit_is_another_cell":    CellRefused,
		"closed_16385_bytes":                    Foreign,
	}
	for _, e := range ocudutest.Recorded(t) {
		want, ok := special[e.Name]
		if !ok {
			want = Malformed
		}
		if strings.HasPrefix(e.Name, "ok_") {
			want = Accepted
		}
		got := ReadReply([]byte(e.Reply))
		require.Equal(t, want, got.Verdict, e.Name)
		require.Equal(t, e.Reply == "", got.Clock.IsZero(), e.Name)
	}
}

func FuzzReadReply(f *testing.F) {
	for reply := range replies {
		f.Add([]byte(reply))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if ReadReply(data).Verdict != Accepted {
			return
		}
		var members map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(data, &members))
		require.JSONEq(t, `"ntn_config_update"`, string(members["cmd"]))
		require.NotContains(t, members, "error")
	})
}
