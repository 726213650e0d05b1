package denycode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

// Names and links go into headers and nginx strings as they are, so these
// patterns admit nothing that would end either.
var (
	namePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._:/-]{0,252}$`)
	linkPattern = regexp.MustCompile(`^https?://[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=%-]+$`)
)

// maxLink keeps the rendered body, in which a "$" triples, under nginx's 4 KiB for one word.
const maxLink = 1024

// A refuser words the refusals, for a Filter and for nginx alike.
type refuser struct{ name, link string }

func newRefuser(name, link string) (refuser, error) {
	if name = cmp.Or(name, "dialfence"); !namePattern.MatchString(name) {
		return refuser{}, fmt.Errorf(`name %s: start with a letter, and use at most 253 letters, digits and "-._:/"`, text.Quote(name))
	}
	if link != "" {
		if _, _, err := host.ParseURL(link); err != nil {
			return refuser{}, fmt.Errorf("link: %w", err)
		}
		if len(link) > maxLink || !linkPattern.MatchString(link) {
			return refuser{}, fmt.Errorf("link %s: write a percent-encoded http or https URL of at most %d bytes", text.Quote(link), maxLink)
		}
	}
	return refuser{name, link}, nil
}

// linkFor returns the link that a refusal carries, or "".
func (f refuser) linkFor(status int) string {
	if status != http.StatusNetworkAuthenticationRequired {
		return ""
	}
	return f.link
}

type field struct{ name, value string }

func (f refuser) headers(status int) []field {
	fields := []field{
		{"Proxy-Status", f.name + "; error=" + requestDenied + `; details="source address not permitted"`},
		{"Cache-Control", "no-store"},
		{"X-Content-Type-Options", "nosniff"},
	}
	if link := f.linkFor(status); link != "" {
		fields = append(fields, field{"Link", "<" + link + `>; rel="help"`})
	}
	return fields
}

func (f refuser) detail() string {
	return f.name + " refused this request because of the address that it came from. The application did not see it."
}

const plainType = "text/plain; charset=utf-8"

func (f refuser) plainBody(status int) string {
	body := fmt.Sprintf("%d %s\n%s\n", status, title(status), f.detail())
	if link := f.linkFor(status); link != "" {
		body += "To gain access, see " + link + "\n"
	}
	return body
}

func title(status int) string { return cmp.Or(http.StatusText(status), "Refused") }

// problem is the body of RFC 9457.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Link   string `json:"link,omitempty"`
}

// refuse ignores a failed write: the client has gone, and is refused either way.
func (f refuser) refuse(w http.ResponseWriter, r *http.Request, status int) {
	h := w.Header()
	for _, field := range f.headers(status) {
		h.Set(field.name, field.value)
	}
	h.Add("Vary", "Accept")
	h.Del("Content-Length") // outer middleware may have set it for another body

	if prefersJSON(r.Header["Accept"]) {
		h.Set("Content-Type", "application/problem+json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(problem{"about:blank", title(status), status, f.detail(), f.linkFor(status)})
		return
	}
	h.Set("Content-Type", plainType)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, f.plainBody(status))
}

// drop ends a request and its connection without a reply. A proxy's HTTP/2
// connection is shared with other clients, so there only the stream ends.
func drop(w http.ResponseWriter, r *http.Request, shared bool) {
	controller := http.NewResponseController(w)
	if conn, _, err := controller.Hijack(); err == nil {
		conn.Close()
		return
	}
	// Outer middleware may recover from the panic and reply. After the deadline it cannot.
	err := controller.SetWriteDeadline(time.Unix(1, 0))
	if err == nil && r.ProtoMajor == 2 && !shared {
		// The deadline has reset the stream, so this header is never sent. net/http
		// still obeys it: it sends GOAWAY, and closes once the other streams are done.
		w.Header().Set("Connection", "close")
		w.WriteHeader(StatusDrop)
		_ = controller.Flush()
	}
	panic(http.ErrAbortHandler)
}
