package egressproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/netutil"
)

// forward serves a request for an http URL. httputil.ReverseProxy is not used
// because it rewrites queries and forwarding headers, and passes Upgrade on.
func (s *Server) forward(r *request) {
	if r.URL.Scheme != "http" || r.URL.User != nil {
		r.report(ResultInvalid, http.StatusBadRequest, errors.New("the request is neither CONNECT nor for an http URL without user info"))
		r.respond(http.StatusBadRequest, "http_request_error", "This is a proxy. Ask it for an http:// URL without user info, or use CONNECT.")
		return
	}
	if _, err := host.URLTarget(r.URL); err != nil {
		r.fail(fmt.Errorf("%w: %w", netutil.ErrInvalidTarget, err))
		return
	}
	out := outgoing(r)
	resp, err := s.transport(r.event.Scope).RoundTrip(out)
	if body, ok := out.Body.(*requestBody); ok && !body.ended.Load() {
		// To keep the connection alive, net/http would wait for the rest of the
		// upload, and discard it, before it sent the response.
		r.w.Header().Set("Connection", "close")
	}
	if err != nil {
		r.fail(err)
		return
	}
	defer resp.Body.Close()
	if resp.StatusCode < http.StatusOK {
		r.fail(fmt.Errorf("the target ended with status %d, which was not asked for", resp.StatusCode))
		return
	}
	r.report(ResultAllowed, resp.StatusCode, nil)
	if err := copyResponse(r.w, resp); err != nil {
		panic(http.ErrAbortHandler) // the only way to show the client that the body is incomplete
	}
}

type requestKey struct{}

// outgoing returns the request to send to the target.
func outgoing(r *request) *http.Request {
	out := r.WithContext(context.WithValue(r.Context(), requestKey{}, r))
	out.RequestURI, out.Close = "", false
	if r.Body != http.NoBody {
		out.Body = &requestBody{from: r.Body}
	}
	out.Header = maps.Clone(r.Header)
	removeHopByHop(out.Header)
	if _, ok := out.Header["User-Agent"]; !ok {
		out.Header["User-Agent"] = nil // or net/http adds its own
	}
	return out
}

// A requestBody is a client's upload on its way to the target.
type requestBody struct {
	from  io.Reader
	ended atomic.Bool
}

func (b *requestBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if err == io.EOF {
		b.ended.Store(true)
	}
	return n, err
}

// Close leaves the client's body open. Closing it would wait for the rest, and delay a refusal.
func (b *requestBody) Close() error { return nil }

func copyResponse(w http.ResponseWriter, resp *http.Response) error {
	removeHopByHop(resp.Header)
	header := w.Header()
	header["Content-Type"] = nil // or net/http guesses one
	maps.Copy(header, resp.Header)
	if len(header["Proxy-Status"]) > 0 {
		// The last member is the nearest proxy's, so the target cannot pose as this one.
		header.Add("Proxy-Status", proxyName+"; received-status="+strconv.Itoa(resp.StatusCode))
	}
	w.WriteHeader(resp.StatusCode)
	if err := copyBody(w, resp); err != nil {
		return err
	}
	for name, values := range resp.Trailer {
		header[http.TrailerPrefix+name] = values
	}
	return nil
}

// copyBody sends each part of the body as it arrives, so that streams work.
func copyBody(w http.ResponseWriter, resp *http.Response) error {
	controller := http.NewResponseController(w)
	if resp.ContentLength < 0 { // the first part of a stream may be long in coming
		if err := controller.Flush(); err != nil {
			return err
		}
	}
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	for {
		n, readErr := resp.Body.Read(buf[:])
		if _, err := w.Write(buf[:n]); err != nil {
			return err
		}
		if readErr == io.EOF {
			return nil
		}
		if err := errors.Join(readErr, controller.Flush()); err != nil {
			return err
		}
	}
}

// hopByHop lists the headers that apply to one connection only (RFC 9110, section 7.6.1).
var hopByHop = []string{
	"Connection", "Proxy-Connection", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
	"Proxy-Authorization", "Proxy-Authenticate", "Proxy-Authentication-Info",
}

func removeHopByHop(h http.Header) {
	for _, line := range h["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			h.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range hopByHop {
		delete(h, name)
	}
}
