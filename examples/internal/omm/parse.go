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
	ErrTooManyObjects = fmt.Errorf("more than %d objects", MaxObjects)
)

// Parse reads a JSON array of OMM objects, or a single one. It skips an object that
// has no valid SGP4 elements, unless all are like that. Of several sets for one
// satellite it keeps the latest. The catalog is never empty.
func Parse(r io.Reader) (Catalog, error) {
	text := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	start, _ := text.Peek(512) // a read error is returned again to the decoder
	start = bytes.TrimSpace(start)
	switch {
	case bytes.HasPrefix(start, []byte("No GP data found")): // CelesTrak's answer for an unknown object
		return nil, ErrNoData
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
		return latestOfEach(catalog), nil
	case firstInvalid != nil:
		return nil, notOMM(firstInvalid)
	}
	return nil, ErrNoData
}

func notOMM(cause error) error { return fmt.Errorf("%w: %w", ErrNotOMM, cause) }

func latestOfEach(catalog Catalog) Catalog {
	slices.SortFunc(catalog, func(a, b Elements) int { return cmp.Or(cmp.Compare(a.ID, b.ID), b.Epoch.Compare(a.Epoch)) })
	// The copy drops the spare capacity, which the cache would otherwise keep.
	return slices.Clone(slices.CompactFunc(catalog, func(a, b Elements) bool { return a.ID == b.ID }))
}
