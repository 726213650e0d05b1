package denycode

import (
	"strconv"
	"strings"
)

// maxAccept is how much of Accept is read. Browsers send under 200 bytes.
const maxAccept = 1024

// prefersJSON reports whether the lines of Accept rank JSON above plain text. At
// equal quality JSON wins only if it is named, so "*/*" gets text.
func prefersJSON(lines []string) bool {
	var problem, json, plain preference
	budget := maxAccept
	for _, line := range lines {
		if budget -= len(line) + 1; budget < 0 {
			break
		}
		for item := range strings.SplitSeq(strings.ToLower(line), ",") {
			mediaRange, params, _ := strings.Cut(item, ";")
			mediaRange, q := strings.TrimSpace(mediaRange), quality(params)
			problem.note("application/problem+json", mediaRange, q)
			json.note("application/json", mediaRange, q)
			plain.note("text/plain", mediaRange, q)
		}
	}
	if problem.precision < exactly && json.precision == exactly {
		problem = json // whoever asks for JSON can read problem JSON
	}
	return problem.quality > plain.quality ||
		problem.quality == plain.quality && problem.quality > 0 && problem.precision == exactly
}

// How precisely a media range names a type.
const (
	anyType = iota + 1
	anySubtype
	exactly
)

// A preference is the quality of the most precise range that covers a type.
type preference struct {
	precision int
	quality   float64
}

func (p *preference) note(mediaType, mediaRange string, quality float64) {
	precision := 0
	switch {
	case mediaRange == mediaType:
		precision = exactly
	case strings.HasSuffix(mediaRange, "/*") && strings.HasPrefix(mediaType, mediaRange[:len(mediaRange)-1]):
		precision = anySubtype
	case mediaRange == "*/*":
		precision = anyType
	}
	if precision > p.precision {
		*p = preference{precision, quality}
	}
}

// quality returns the q parameter. A missing or malformed one is 1.
func quality(params string) float64 {
	for param := range strings.SplitSeq(params, ";") {
		if number, ok := strings.CutPrefix(strings.TrimSpace(param), "q="); ok {
			if q, err := strconv.ParseFloat(number, 64); err == nil && 0 <= q && q <= 1 {
				return q
			}
		}
	}
	return 1
}
