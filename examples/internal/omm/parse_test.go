package omm_test

import (
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/dialfence/dialfence/examples/internal/omm"
	"github.com/dialfence/dialfence/examples/internal/omm/ommtest"
)

var (
	epoch     = time.Date(2025, time.January, 1, 12, 0, 0, 123456000, time.UTC)
	satellite = ommtest.LowOrbit(270001, epoch)
	clean     = ommtest.JSON(satellite)
)

// with returns clean with another value for a key.
func with(key, value string) string {
	return regexp.MustCompile(`"`+key+`":[^,]*`).ReplaceAllString(clean, `"`+key+`":`+value)
}

func TestParseReadsEverySpelling(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CelesTrak":             clean,
		"numbers in quotes":     regexp.MustCompile(`":([\d.e-]+)`).ReplaceAllString(clean, `":"$1"`),
		"the optional keys":     with("OBJECT_ID", `null,"REF_FRAME":"TEME","TIME_SYSTEM":"UTC","MEAN_ELEMENT_THEORY":"SGP4"`),
		"one object":            " " + strings.Trim(clean, "[]") + "\n",
		"indented, with CRLF":   "\r\n" + strings.ReplaceAll(clean, ",", ",\r\n\t") + "\r\n",
		"a byte-order mark":     "\ufeff" + clean,
		"UTF-16":                utf16,
		"an epoch with a zone":  with("EPOCH", `"2025-01-01T20:00:00.123456+08:00"`),
		"an epoch with a space": with("EPOCH", `"2025-01-01 12:00:00.123456"`),
		"an epoch from SQL":     with("EPOCH", `"2025-01-01 13:00:00.123456+01"`),
		"the day of the year":   with("EPOCH", `"2025-001T12:00:00.123456"`),
		"older sets too":        ommtest.JSON(ommtest.LowOrbit(270001, epoch.Add(-time.Hour)), satellite, ommtest.LowOrbit(270001, epoch.Add(-time.Minute))),
		"invalid neighbours":    `[null,7,{"NORAD_CAT_ID":"x"},` + clean[1:],
	} {
		catalog, err := omm.Parse(strings.NewReader(text))
		require.NoError(t, err, name)
		require.Equal(t, omm.Catalog{satellite}, catalog, name)
	}
}

func TestParseErrors(t *testing.T) {
	for text, want := range map[string]error{
		"No GP data found\r\n":                     omm.ErrNoData,
		`Invalid query: "GROUP=starlnk"`:           omm.ErrInvalidQuery,
		"[]":                                       omm.ErrNoData,
		"":                                         omm.ErrNotOMM,
		"<html>":                                   omm.ErrNotOMM,
		`{"error":"log in"}`:                       omm.ErrNotOMM,
		"1 00005U 58002B   00179.78495062":         omm.ErrNotOMM,
		clean + clean:                              omm.ErrNotOMM,
		clean + strings.Repeat(" ", 1<<20):         omm.ErrNotOMM,
		clean[:len(clean)-1]:                       omm.ErrNotOMM,
		with("MEAN_ANOMALY", "null"):               omm.ErrNotOMM,
		with("MEAN_MOTION", "0"):                   omm.ErrNotOMM,
		with("BSTAR", `"NaN"`):                     omm.ErrNotOMM,
		with("ECCENTRICITY", "1"):                  omm.ErrNotOMM,
		with("NORAD_CAT_ID", "5.5"):                omm.ErrNotOMM,
		with("EPOCH", `"today"`):                   omm.ErrNotOMM,
		with("EPHEMERIS_TYPE", "4"):                omm.ErrNotOMM,
		with("OBJECT_ID", `"","REF_FRAME":"GCRF"`): omm.ErrNotOMM,
		"[" + strings.Repeat("0,", omm.MaxObjects) + "0]": omm.ErrTooManyObjects,
	} {
		_, err := omm.Parse(strings.NewReader(text))
		require.ErrorIs(t, err, want, "%.500s", text)
	}

	_, err := omm.Parse(io.MultiReader(strings.NewReader(clean[:100]), iotest.ErrReader(io.ErrClosedPipe)))
	require.ErrorIs(t, err, io.ErrClosedPipe)
}

func TestParseStopsAtAnOversizedObject(t *testing.T) {
	text := strings.NewReader(with("OBJECT_NAME", `"`+strings.Repeat("x", 1<<20)+`"`))
	_, err := omm.Parse(text)
	require.ErrorIs(t, err, omm.ErrNotOMM)
	require.Greater(t, text.Len(), 800_000, "most of it was never read")
}

func TestCatalog(t *testing.T) {
	first, last := ommtest.LowOrbit(5, epoch), ommtest.LowOrbit(omm.MaxID, epoch)
	catalog, err := omm.Parse(strings.NewReader(ommtest.JSON(last, first, satellite)))
	require.NoError(t, err)
	for _, want := range []omm.Elements{first, satellite, last} {
		got, found := catalog.Find(want.ID)
		require.True(t, found)
		require.Equal(t, want, got)
	}
	_, found := catalog.Find(6)
	require.False(t, found)

	data, err := json.Marshal(catalog)
	require.NoError(t, err)
	var decoded omm.Catalog
	require.NoError(t, json.Unmarshal(data, &decoded))
	require.Equal(t, catalog, decoded)
}

func TestFindReturnsTheLatestSetThatIsNotInTheFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		set := func(id int64, hours time.Duration) omm.Elements {
			return ommtest.LowOrbit(id, start.Add(hours*time.Hour))
		}
		catalog, err := omm.Parse(strings.NewReader(ommtest.JSON(set(1, -7), set(1, 11), set(1, -1), set(1, 5), set(2, 9), set(2, 3), set(3, -2))))
		require.NoError(t, err)
		require.Len(t, catalog, 6, "one is superseded already")
		for _, want := range []omm.Catalog{
			{set(1, -1), set(2, 3), set(3, -2)},
			{set(1, 5), set(2, 3), set(3, -2)},
			{set(1, 5), set(2, 9), set(3, -2)},
			{set(1, 11), set(2, 9), set(3, -2)},
		} {
			for _, e := range want {
				got, _ := catalog.Find(e.ID)
				require.Equal(t, e, got, "after %v", time.Since(start))
			}
			time.Sleep(5 * time.Hour)
		}
	})
}

// Whatever a source sends, a state that comes from it is finite and above the ground.
func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add(with("BSTAR", "0.9"))
	f.Fuzz(func(t *testing.T, text string) {
		catalog, _ := omm.Parse(strings.NewReader(text))
		for _, e := range catalog {
			if state, err := e.StateAt(e.Epoch.Add(time.Hour)); err == nil {
				require.InDelta(t, 17e6, state.Position.Length(), 10.63e6)
			}
		}
	})
}
