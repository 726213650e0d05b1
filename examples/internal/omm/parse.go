package omm

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxObjects is the most element sets that Parse reads.
	MaxObjects = 25_000
	// maxObjectBytes limits the text of one object, and with it the decoder's buffer.
	maxObjectBytes = 64 << 10
)

// The errors of Parse, other than those of the reader. Their causes may quote the input.
var (
	ErrNotOMM         = errors.New("not OMM JSON")
	ErrNoData         = errors.New("the source has no data for this query")
	ErrInvalidQuery   = errors.New("the source says that the query is invalid")
	ErrTooManyObjects = fmt.Errorf("more than %d objects", MaxObjects)
)

// Parse reads a JSON array of OMM objects, or a single one. It skips an object that
// has no valid SGP4 elements, unless all are like that. Of several sets for one
// satellite it keeps those that [Catalog.Find] may still return. The catalog is never empty.
func Parse(r io.Reader) (Catalog, error) {
	text := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	start, _ := text.Peek(512) // a read error is returned again to the decoder
	start = bytes.TrimSpace(start)
	switch {
	case bytes.HasPrefix(start, []byte("No GP data found")): // CelesTrak's answer for an unknown object
		return nil, ErrNoData
	case bytes.HasPrefix(start, []byte("Invalid query")): // and for an unknown group or parameter
		return nil, ErrInvalidQuery
	case bytes.HasPrefix(start, []byte("{")):
		return parseArray(io.MultiReader(bytes.NewBufferString("["), text, bytes.NewBufferString("]")))
	}
	return parseArray(text)
}

// parseArray decodes one object at a time, so that memory does not grow with the text.
func parseArray(r io.Reader) (Catalog, error) {
	limited := &io.LimitedReader{R: r, N: maxObjectBytes}
	decoder := json.NewDecoder(limited)
	if token, err := decoder.Token(); token != json.Delim('[') {
		return nil, notOMM(cmp.Or(err, errors.New("it is not an array or an object")))
	}
	var catalog Catalog
	var firstInvalid error
	for count := 1; decoder.More(); count++ {
		if count > MaxObjects {
			return nil, ErrTooManyObjects
		}
		limited.N = maxObjectBytes
		var object json.RawMessage
		if err := decoder.Decode(&object); err != nil {
			return nil, notOMM(err)
		}
		if elements, err := parseObject(object); err == nil {
			catalog = append(catalog, elements)
		} else if firstInvalid == nil {
			firstInvalid = fmt.Errorf("object %d: %w", count, err)
		}
	}
	if _, err := decoder.Token(); err != nil { // the closing bracket
		return nil, notOMM(err)
	}
	// Ignoring what follows would lose the second of two joined files.
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) || limited.N == 0 {
		return nil, notOMM(errors.Join(errors.New("text follows the array"), err))
	}
	switch {
	case len(catalog) > 0:
		return withoutSuperseded(catalog), nil
	case firstInvalid != nil:
		return nil, notOMM(firstInvalid)
	}
	return nil, ErrNoData
}

func notOMM(cause error) error { return fmt.Errorf("%w: %w", ErrNotOMM, cause) }

// withoutSuperseded sorts a catalog, and drops each set that is older than one whose epoch has passed.
func withoutSuperseded(catalog Catalog) Catalog {
	slices.SortFunc(catalog, func(a, b Elements) int { return cmp.Or(cmp.Compare(a.ID, b.ID), b.Epoch.Compare(a.Epoch)) })
	now := time.Now()
	// The copy drops the spare capacity, which the cache would otherwise keep.
	return slices.Clone(slices.CompactFunc(catalog, func(a, b Elements) bool {
		return a.ID == b.ID && !a.Epoch.After(now) && !b.Epoch.After(now)
	}))
}

// MaxID is the largest catalogue number that OMM can hold.
const MaxID = 999_999_999

// An object has the keys of OMM that matter here. A json.Number also accepts a
// number in quotes, which is how Space-Track writes them.
type object struct {
	ID              json.Number `json:"NORAD_CAT_ID"`
	Epoch           string      `json:"EPOCH"`
	MeanMotion      json.Number `json:"MEAN_MOTION"`
	Eccentricity    json.Number `json:"ECCENTRICITY"`
	BStar           json.Number `json:"BSTAR"`
	Inclination     json.Number `json:"INCLINATION"`
	RightAscension  json.Number `json:"RA_OF_ASC_NODE"`
	ArgOfPericenter json.Number `json:"ARG_OF_PERICENTER"`
	MeanAnomaly     json.Number `json:"MEAN_ANOMALY"`

	// CelesTrak leaves these out, or gives the value that SGP4 needs.
	EphemerisType json.Number `json:"EPHEMERIS_TYPE"`
	Theory        string      `json:"MEAN_ELEMENT_THEORY"`
	Frame         string      `json:"REF_FRAME"`
	TimeSystem    string      `json:"TIME_SYSTEM"`
}

func parseObject(data []byte) (Elements, error) {
	var o object
	if err := json.Unmarshal(data, &o); err != nil {
		return Elements{}, err
	}
	var errs []error
	number := func(key string, text json.Number, low, high float64) float64 {
		value, err := text.Float64()
		if err != nil || value < low || value > high {
			errs = append(errs, fmt.Errorf("%s must be a number from %v to %v", key, low, high))
		}
		return value
	}
	e := Elements{
		MeanMotion:      number("MEAN_MOTION", o.MeanMotion, 0.001, 100),
		Eccentricity:    number("ECCENTRICITY", o.Eccentricity, 0, 0.9999999),
		BStar:           number("BSTAR", o.BStar, -100, 100),
		Inclination:     number("INCLINATION", o.Inclination, 0, 180),
		RightAscension:  number("RA_OF_ASC_NODE", o.RightAscension, -360, 360),
		ArgOfPericenter: number("ARG_OF_PERICENTER", o.ArgOfPericenter, -360, 360),
		MeanAnomaly:     number("MEAN_ANOMALY", o.MeanAnomaly, -360, 360),
	}
	var idErr, epochErr error
	if e.ID, idErr = o.ID.Int64(); idErr != nil || e.ID < 1 || e.ID > MaxID {
		idErr = errors.New("NORAD_CAT_ID must be a catalogue number")
	}
	e.Epoch, epochErr = parseEpoch(o.Epoch)
	return e, errors.Join(append(errs, idErr, epochErr, o.checkModel())...)
}

// checkModel refuses elements that were made for another model, such as SGP4-XP.
// They have the same keys, and SGP4 would turn them into a wrong orbit.
func (o *object) checkModel() error {
	absentOr := func(value string, want ...string) bool {
		return value == "" || slices.Contains(want, strings.ToUpper(value))
	}
	if absentOr(o.EphemerisType.String(), "0", "2", "3") && absentOr(o.Theory, "SGP4", "SGP/SGP4") && absentOr(o.Frame, "TEME") && absentOr(o.TimeSystem, "UTC") {
		return nil
	}
	return errors.New("the elements are not for SGP4, in TEME and UTC")
}

// parseEpoch reads a time, which is in UTC unless it has a zone. Databases and
// spreadsheets write a space for the T, and OMM also permits the day of the year.
func parseEpoch(text string) (time.Time, error) {
	text = strings.Replace(strings.TrimSpace(text), " ", "T", 1)
	for _, layout := range []string{"2006-01-02T15:04:05", time.RFC3339, "2006-01-02T15:04:05Z07", "2006-002T15:04:05", "2006-002T15:04:05Z07:00"} {
		if t, err := time.Parse(layout, text); err == nil && t.Year() >= 1957 && t.Year() < 2200 {
			return t.UTC().Round(time.Microsecond), nil
		}
	}
	return time.Time{}, errors.New("EPOCH must be a time such as 2027-01-01T12:00:00.000000")
}
