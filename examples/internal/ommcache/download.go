package ommcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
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
// beforeRequest sees the connection first, and can stop the request with an error.
//
// The response is nil if there was no HTTP answer. Otherwise the error is nil or a *problemError.
func download(ctx context.Context, dialer *netutil.Dialer, src source, beforeRequest func(net.Conn) error) (*response, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var stopped error
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if stopped = beforeRequest(info.Conn); stopped != nil {
			info.Conn.Close()
		}
	}})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, src.url.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "ntn-controller")

	// One HTTP/1.1 connection for each request, so that closing it affects no other.
	transport := &http.Transport{Protocols: &http.Protocols{}, DisableKeepAlives: true, ResponseHeaderTimeout: headerTimeout}
	transport.Protocols.SetHTTP1(true)
	client := dialer.Client(&netutil.ClientOptions{Transport: transport, MaxResponseBytes: maxBody})
	// Not client.Do, which discards a redirect whose Location it cannot parse.
	resp, err := client.Transport.RoundTrip(req)
	if err != nil {
		return nil, cmp.Or(stopped, err)
	}
	defer resp.Body.Close()
	if stopped != nil { // the server answered without being asked
		return nil, stopped
	}
	return readResponse(src, resp)
}

func readResponse(src source, resp *http.Response) (*response, error) {
	r := &response{status: resp.StatusCode, retryAfter: parseRetryAfter(resp.Header.Get("Retry-After"))}
	body := &bodyReader{r: resp.Body}
	var err error
	switch resp.StatusCode {
	case http.StatusOK:
		r.catalog, err = readCatalog(body, resp.ContentLength)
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

// A bodyReader remembers a failure to read, which the parser would blame on the text.
type bodyReader struct {
	r   io.Reader
	err error
}

func (b *bodyReader) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}
