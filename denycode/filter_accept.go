package denycode

import (
	"strconv"
	"strings"
)

// maxAccept is how much of Accept is read. Browsers send under 200 bytes.
const maxAccept = 1024

// prefersJSON reports whether the Accept header ranks JSON above plain text. At
// equal quality JSON wins only if it is named exactly, so "*/*" gets text.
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
			problem.update("application/problem+json", mediaRange, q)
			json.update("application/json", mediaRange, q)
			plain.update("text/plain", mediaRange, q)
		}
	}
	if problem.precision < exactType && json.precision == exactType {
		problem = json // a client that asks for JSON can read application/problem+json
	}
	return problem.quality > plain.quality ||
		problem.quality == plain.quality && problem.quality > 0 && problem.precision == exactType
}

// How precisely a media range names a type.
const (
	anyType = iota + 1
	anySubtype
	exactType
)

// A preference is the quality of the most precise range that covers a type.
type preference struct {
	precision int
	quality   float64
}

// update records the quality of mediaRange, if it is the most precise range for mediaType so far.
func (p *preference) update(mediaType, mediaRange string, quality float64) {
	precision := 0
	switch {
	case mediaRange == mediaType:
		precision = exactType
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
