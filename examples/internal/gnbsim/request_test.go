package gnbsim

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTimeTextIsMisreadAsTheRealServerDoes(t *testing.T) {
	midnight := time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	for suffix, want := range map[string]time.Duration{"": 0, "Z": 0, "+08:00": 0, ".25": 250, ".123456": 123, ".5Z": 5} {
		epoch, errorText := parseEpoch(object{"epoch_timestamp": json.RawMessage(`"2100-01-01T00:00:00` + suffix + `"`)})
		require.Empty(t, errorText)
		require.Equal(t, want*time.Millisecond, epoch.Sub(midnight), suffix)
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add([]byte(`{"cmd":"ntn_config_update","cells":[null]}`))
	f.Add([]byte(`{"cmd":"ntn_config_update","cells":[{"plmn":"00101","nci":1,"epoch_timestamp":"2100-01-01T00:00:00.5Z",` +
		`"ntn_ul_sync_validity_duration":5,"ephemeris_info":{"ecef":{"position_x":1,"position_y":0,"position_z":0,"velocity_vx":0,"velocity_vy":0,"velocity_vz":0}}}]}`))
	f.Fuzz(func(t *testing.T, request []byte) {
		_, updates, errorText := parseRequest(request, time.Now())
		require.NotEqual(t, errorText == "", len(updates) == 0, "a request has updates or an error")
	})
}
