package gnbsim

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/internal/ocudu"
	"github.com/dialfence/dialfence/examples/internal/ocudu/ocudutest"
)

func connect(t *testing.T, opts Options) (*Server, *websocket.Conn) {
	t.Helper()
	s, err := Start(opts)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	conn, _, err := websocket.Dial(t.Context(), "ws://"+s.Addr().String()+"/any?path", &websocket.DialOptions{ //nolint:bodyclose // Dial owns it.
		Subprotocols: []string{"first", "second"},
		HTTPHeader:   http.Header{"Origin": {"https://elsewhere.test"}},
	})
	require.NoError(t, err)
	require.Equal(t, "first", conn.Subprotocol())
	t.Cleanup(func() { conn.CloseNow() })
	return s, conn
}

// modelled reports whether a request has only keys that the simulator reads.
func modelled(request string) bool {
	for key := range strings.FieldsSeq(`common_ntn_config ta_info feeder_link_info ntn_gateway_location reference_location
		moving_ref_location distance_threshold t_service polarization ta_report ncells sat_switch_with_resync`) {
		if strings.Contains(request, `"`+key+`"`) {
			return false
		}
	}
	return true
}

func TestConformance(t *testing.T) {
	compared := 0
	for _, e := range ocudutest.Recorded(t) {
		if !modelled(e.Request) {
			continue
		}
		compared++
		t.Run(e.Name, func(t *testing.T) {
			_, conn := connect(t, Options{Cells: []ocudu.Cell{DefaultCell, {PLMN: "00101", NCI: 6733825}}})
			kind := websocket.MessageText
			if e.Opcode == "binary" {
				kind = websocket.MessageBinary
			}
			require.NoError(t, conn.Write(t.Context(), kind, []byte(e.Request)))
			kind, data, err := conn.Read(t.Context())
			if e.Reply == "" {
				require.Error(t, err)
				require.EqualValues(t, -1, websocket.CloseStatus(err), "there must be no close frame")
				return
			}
			require.NoError(t, err)
			require.Equal(t, websocket.MessageText, kind)

			var got, want reply
			require.NoError(t, json.Unmarshal(data, &got))
			require.NoError(t, json.Unmarshal([]byte(e.Reply), &want))
			_, err = time.Parse(ocudu.TimeLayout, got.Timestamp)
			require.NoError(t, err)
			require.Equal(t, want.Cmd, got.Cmd)
			// Only the JSON library's own wording may differ.
			wantError, _, _ := strings.Cut(want.Error, " parse error")
			gotError, _, _ := strings.Cut(got.Error, " parse error")
			require.Equal(t, wantError, gotError)
		})
	}
	require.Greater(t, compared, 30)
	t.Logf("compared %d exchanges", compared)
}

func TestQueue(t *testing.T) {
	start := time.Now().Truncate(time.Second)
	var elapsed atomic.Int64
	s, conn := connect(t, Options{Now: func() time.Time { return start.Add(time.Duration(elapsed.Load())) }})
	push := func(lead time.Duration) ocudu.Kind {
		frame, err := ocudu.Update{Cell: DefaultCell, ValidityDuration: 5, Ephemeris: ocudu.Ephemeris{ECEF: &ocudu.ECEF{X: 1}}}.Frame(start.Add(lead))
		require.NoError(t, err)
		require.NoError(t, conn.Write(t.Context(), websocket.MessageText, frame))
		_, data, err := conn.Read(t.Context())
		require.NoError(t, err)
		return ocudu.ReadReply(data).Kind
	}

	require.Equal(t, ocudu.EpochInPast, push(-time.Millisecond))
	require.Equal(t, ocudu.Accepted, push(time.Hour))
	for range 6 {
		require.Equal(t, ocudu.Accepted, push(time.Minute), "identical frames each take a slot")
	}
	require.Equal(t, ocudu.CellRefused, push(time.Minute))
	elapsed.Store(int64(2 * time.Minute))
	require.Equal(t, ocudu.CellRefused, push(3*time.Minute), "earlier epochs wait behind the first")
	elapsed.Store(int64(time.Hour))
	require.Equal(t, ocudu.Accepted, push(2*time.Hour))
	require.Equal(t, Stats{Connections: 1, Requests: 11, Queued: 8, PeakQueue: 7}, s.Stats())
}

func TestPlainGetIsNotFound(t *testing.T) {
	s, _ := connect(t, Options{})
	resp, err := http.Get("http://" + s.Addr().String())
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, http.StatusNotFound, resp.StatusCode)
}

func TestOnlyLoopback(t *testing.T) {
	for _, address := range []string{":8001", "0.0.0.0:8001", "[::]:8001", "192.0.2.1:8001", "gnb.test:8001"} {
		_, err := Start(Options{Address: address})
		require.ErrorContains(t, err, "not a loopback address")
	}
}
