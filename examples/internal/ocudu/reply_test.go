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

var replies = map[string]Kind{
	`{"cmd":"ntn_config_update",` + stamp + `}`:                              Accepted,
	`{"cmd":"ntn_config_update","more":1,` + stamp + `}`:                     Accepted,
	`{"cmd":"ntn_config_update","error":"",` + stamp + `}`:                   Malformed,
	`{"error":"'cmd' object is missing",` + stamp + `}`:                      Malformed,
	`{"cmd":"ntn_config_update","error":"x value is in past",` + stamp + `}`: EpochInPast,
	`{"cmd":"ntn_config_update","error":null,` + stamp + `}`:                 NotGNB,
	`{"cmd":"ntn_config_update","error":{"code":1},` + stamp + `}`:           NotGNB,
	`{"cmd":"ntn_config_update","cells":[]}`:                                 NotGNB, // an echo
	`{"cmd":"ntn_config_update"}`:                                            Accepted,
	`{"cmd":"ntn_config_update","cells":[],` + stamp + `}`:                   NotGNB,
	`{"CMD":"ntn_config_update",` + stamp + `}`:                              NotGNB,
	`{"cmd":"ssb_set",` + stamp + `}`:                                        NotGNB,
	`{` + stamp + `}`:                                                        NotGNB,
	`{"error":"Bad Request","status":400,` + stamp + `}`:                     NotGNB,
	`{"error":"Bad Request","timestamp":"2026-12-25T05:16:23Z"}`:             NotGNB,
	`{"error":"unauthorized"}`:                                               NotGNB,
	`{"cmd":"ntn_config_update",` + stamp + `} trailing`:                     NotGNB,
	`{}`: NotGNB, `null`: NotGNB, `[]`: NotGNB, `ok`: NotGNB, ``: NotGNB,
}

func TestReadReply(t *testing.T) {
	for reply, want := range replies {
		require.Equal(t, want, ReadReply([]byte(reply)).Kind, reply)
	}
	reply := ReadReply([]byte(`{"cmd":"ntn_config_update",` + stamp + `}`))
	require.Equal(t, time.Date(2026, 12, 25, 5, 16, 23, 409e6, time.UTC), reply.Clock)
}

func TestReadReplyConformance(t *testing.T) {
	special := map[string]Kind{
		"err_unknown_command":                   UnknownCommand,
		"err_metrics_subscribe_not_enabled":     UnknownCommand,
		"err_second_cell_stale_nothing_applied": EpochInPast,
		"err_epoch_in_seconds":                  EpochInPast,
		"err_unknown_cell_other_cell_applied":   CellRefused,
		"err_plmn_six_digit_is_another_cell":    CellRefused,
		"closed_16385_bytes":                    NotGNB,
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
		require.Equal(t, want, got.Kind, e.Name)
		require.Equal(t, e.Reply == "", got.Clock.IsZero(), e.Name)
	}
}

func FuzzReadReply(f *testing.F) {
	for reply := range replies {
		f.Add([]byte(reply))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if ReadReply(data).Kind != Accepted {
			return
		}
		var members map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(data, &members))
		require.JSONEq(t, `"ntn_config_update"`, string(members["cmd"]))
		require.NotContains(t, members, "error")
	})
}
