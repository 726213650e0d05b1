package denycode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/textproto"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

// Names and links are copied into headers and into quoted strings of a proxy's
// configuration, so these patterns accept no character that would end either.
var (
	namePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._:/-]{0,252}$`)
	linkPattern = regexp.MustCompile(`^https?://[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=%-]+$`)
)

// maxLink keeps the body under nginx's limit of 4 KiB for one string, even if every
// character is a "$" that must be written as "%24".
const maxLink = 1024

// A responder composes the response to a refused request, for a Filter and for the
// configuration of nginx and HAProxy.
type responder struct {
	name, link      string
	omitProxyStatus bool
}

func newResponder(opts *FilterOptions) (responder, error) {
	name, link := cmp.Or(opts.Name, "dialfence"), opts.Link
	if !namePattern.MatchString(name) {
		return responder{}, fmt.Errorf(`name %s: start with a letter, and use at most 253 letters, digits and "-._:/"`, text.Quote(name))
	}
	if link != "" {
		if _, _, err := host.ParseURL(link); err != nil {
			return responder{}, fmt.Errorf("link: %w", err)
		}
		if len(link) > maxLink || !linkPattern.MatchString(link) {
			return responder{}, fmt.Errorf("link %s: write a percent-encoded http or https URL of at most %d bytes", text.Quote(link), maxLink)
		}
	}
	return responder{name, link, opts.OmitProxyStatus}, nil
}

// linkFor returns the link that a refusal carries, or "".
func (f responder) linkFor(status int) string {
	if status != http.StatusNetworkAuthenticationRequired {
		return ""
	}
	return f.link
}

type headerField struct{ name, value string }

func (f responder) headers(status int) []headerField {
	var fields []headerField
	if !f.omitProxyStatus {
		fields = append(fields, headerField{"Proxy-Status", f.name + "; error=" + requestDenied + `; details="source address not permitted"`})
	}
	fields = append(fields, headerField{"Cache-Control", "no-store"}, headerField{"X-Content-Type-Options", "nosniff"})
	if link := f.linkFor(status); link != "" {
		fields = append(fields, headerField{"Link", "<" + link + `>; rel="help"`})
	}
	return fields
}

func (f responder) detail() string {
	return f.name + " refused this request because of the address that it came from. The application did not see it."
}

const plainType = "text/plain; charset=utf-8"

func (f responder) plainBody(status int) string {
	body := fmt.Sprintf("%d %s\n%s\n", status, title(status), f.detail())
	if link := f.linkFor(status); link != "" {
		body += "To gain access, see " + link + "\n"
	}
	return body
}

func title(status int) string { return cmp.Or(http.StatusText(status), "Refused") }

// problemDetails is the JSON body that RFC 9457 defines.
type problemDetails struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Link   string `json:"link,omitempty"`
}

// write sends the refusal. It ignores a failed write, which means that the client has gone.
func (f responder) write(w http.ResponseWriter, r *http.Request, status int) {
	h := w.Header()
	for _, field := range f.headers(status) {
		h.Set(field.name, field.value)
	}
	h.Add("Vary", "Accept")
	h.Del("Content-Length") // outer middleware may have set it for another body

	if prefersJSON(r.Header["Accept"]) {
		h.Set("Content-Type", "application/problem+json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(problemDetails{"about:blank", title(status), status, f.detail(), f.linkFor(status)})
		return
	}
	h.Set("Content-Type", plainType)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, f.plainBody(status))
}

// dropConnection ends a request and its connection without a response. A proxy's HTTP/2
// connection is shared with other clients, so there it only resets the stream.
func dropConnection(w http.ResponseWriter, r *http.Request, fromProxy bool) {
	controller := http.NewResponseController(w)
	if conn, _, err := controller.Hijack(); err == nil {
		conn.Close()
		return
	}
	// A deadline in the past stops outer middleware from recovering the panic and responding.
	err := controller.SetWriteDeadline(time.Unix(1, 0))
	if err == nil && r.ProtoMajor == 2 && !fromProxy {
		// The deadline has reset the stream, so this header is never sent. net/http
		// still obeys it: it sends GOAWAY, and closes once the other streams are done.
		w.Header().Set("Connection", "close")
		w.WriteHeader(StatusDrop)
		_ = controller.Flush()
	}
	panic(http.ErrAbortHandler)
}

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

// requestDenied is RFC 9209's error type for a request that a proxy's policy
// kept from the next hop.
const requestDenied = "http_request_denied"

// RefusedBy reports whether resp is a refusal by a [Filter], by the output of
// [Rules.Nginx] or [Rules.HAProxy], or by any proxy that sends the Proxy-Status
// error "http_request_denied". The application then never saw the request, and
// neither a retry nor other credentials will help. For the application's own 403,
// and for a nil resp, refused is false.
//
// The name is whatever the proxy calls itself, cut to one printable line of 253 bytes.
// RefusedBy does not touch the body.
func RefusedBy(resp *http.Response) (name string, refused bool) {
	if resp == nil || !validCode(resp.StatusCode) {
		return "", false
	}
	for _, line := range resp.Header["Proxy-Status"] {
		for member := range splitUnquoted(line, ',') {
			if name, ok := parseProxyStatus(member); ok {
				return text.Safe(name, 253), true
			}
		}
	}
	return "", false
}

// parseProxyStatus reads one member of Proxy-Status: a proxy's name, then parameters.
func parseProxyStatus(member string) (name string, denied bool) {
	first := true
	for part := range splitUnquoted(member, ';') {
		if first {
			name, first = part, false
		} else if errorType, ok := strings.CutPrefix(part, "error="); ok {
			denied = unquote(errorType) == requestDenied // if the key is repeated, the last value counts
		}
	}
	return unquote(name), denied && name != ""
}

func unquote(s string) string {
	if strings.HasPrefix(s, `"`) {
		if unquoted, err := strconv.Unquote(s); err == nil {
			return unquoted
		}
	}
	return s
}

// splitUnquoted yields the trimmed parts of s between separators that are not
// inside a quoted string.
func splitUnquoted(s string, separator byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, quoted := 0, false
		for i := 0; i < len(s); i++ {
			switch {
			case quoted && s[i] == '\\':
				i++
			case s[i] == '"':
				quoted = !quoted
			case !quoted && s[i] == separator:
				if !yield(textproto.TrimString(s[start:i])) {
					return
				}
				start = i + 1
			}
		}
		yield(textproto.TrimString(s[start:]))
	}
}
