package ommcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/dialfence/dialfence/examples/internal/omm"
	"github.com/dialfence/dialfence/netutil"
)

const (
	maxBody       = 16 << 20 // after decompression
	fetchTimeout  = 30 * time.Second
	headerTimeout = 15 * time.Second
)

// A response is what was read from an HTTP answer.
type response struct {
	status     int
	retryAfter time.Duration
	catalog    omm.Catalog
	location   string
}

// download sends one GET through the guarded client, and follows no redirect.
// The response is nil if there was no HTTP answer. Otherwise the error is nil or a *problemError.
func (c *Cache) download(f *fetch) (*response, error) {
	ctx, cancel := context.WithTimeout(c.ctx, fetchTimeout)
	defer cancel()
	var stopped error
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if stopped = c.beforeRequest(f, info.Conn); stopped != nil {
			info.Conn.Close()
		}
	}})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, f.url.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "ntn-controller")

	// One HTTP/1.1 connection for each request, so that closing it affects no other.
	transport := &http.Transport{Protocols: &http.Protocols{}, DisableKeepAlives: true, ResponseHeaderTimeout: headerTimeout}
	transport.Protocols.SetHTTP1(true)
	client := f.dialer.Client(&netutil.ClientOptions{Transport: transport, MaxResponseBytes: maxBody})
	// Not client.Do, which discards a redirect whose Location it cannot parse.
	resp, err := client.Transport.RoundTrip(req)
	if err != nil {
		return nil, cmp.Or(stopped, err)
	}
	defer resp.Body.Close()
	if stopped != nil { // the server answered without being asked
		return nil, stopped
	}
	return readResponse(f.source, resp, &bodyReader{r: resp.Body, count: func(n int) error { return c.countBytes(f, n) }})
}

func readResponse(src source, resp *http.Response, body *bodyReader) (*response, error) {
	r := &response{status: resp.StatusCode, retryAfter: parseRetryAfter(resp.Header.Get("Retry-After"))}
	var err error
	switch resp.StatusCode {
	case http.StatusOK:
		if r.catalog, err = readCatalog(body, resp.ContentLength); err != nil {
			body.abandon()
		}
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		if r.location, err = src.redirect(resp.Header.Get("Location")); err != nil {
			err = &problemError{BadRedirect, err}
		}
	case http.StatusBadRequest, http.StatusNotFound: // CelesTrak explains these in the body
		switch _, err = omm.Parse(io.LimitReader(body, 100)); {
		case errors.Is(err, omm.ErrNoData):
			return r, &problemError{NoData, err}
		case errors.Is(err, omm.ErrInvalidQuery):
			return r, &problemError{InvalidQuery, err}
		}
		fallthrough
	default:
		err = &problemError{ErrorStatus, fmt.Errorf("the status is %d", resp.StatusCode)}
	}
	return r, err
}

func readCatalog(body *bodyReader, contentLength int64) (omm.Catalog, error) {
	if contentLength > maxBody {
		return nil, &problemError{TooLarge, netutil.ErrResponseTooLarge}
	}
	catalog, err := omm.Parse(body)
	switch {
	case err == nil && !fitsInStore(catalog):
		return nil, &problemError{TooLarge, errors.New("the elements do not fit in a ConfigMap")}
	case err == nil:
		return catalog, nil
	case errors.Is(body.err, errTooMuchData):
		return nil, errTooMuchData
	case errors.Is(body.err, netutil.ErrResponseTooLarge) || errors.Is(err, omm.ErrTooManyObjects):
		return nil, &problemError{TooLarge, err}
	case body.err != nil:
		return nil, &problemError{Incomplete, body.err}
	case errors.Is(err, omm.ErrNoData):
		return nil, &problemError{NoData, err}
	case errors.Is(err, omm.ErrInvalidQuery):
		return nil, &problemError{InvalidQuery, err}
	}
	return nil, &problemError{NotOMM, err}
}

// A bodyReader counts its bytes, and remembers a failure to read, which the parser would blame on the text.
type bodyReader struct {
	r     io.Reader
	count func(n int) error
	err   error
}

func (b *bodyReader) Read(p []byte) (n int, err error) {
	if b.err != nil {
		return 0, b.err
	}
	n, err = b.r.Read(p)
	if err = cmp.Or(b.count(n), err); !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}

// abandon reads a little further, to tell a short answer from one of which much may be on its way.
func (b *bodyReader) abandon() {
	if _, err := io.CopyN(io.Discard, b, largeBytes); err == nil || errors.Is(err, errTooMuchData) {
		_ = b.count(unreadBytes)
	}
}
