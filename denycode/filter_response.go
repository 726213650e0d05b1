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
