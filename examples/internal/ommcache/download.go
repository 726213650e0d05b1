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
	isError  bool // the status was not 200
	bytes    int64
	catalog  omm.Catalog
	location string
}

// download sends one GET through the guarded client, and follows no redirect.
// beforeRequest sees the connection first, and can stop the request with an error.
// beforeBody is called once the status 200 has arrived.
//
// The response is nil if there was no HTTP answer. Otherwise the error is nil or a *problemError.
func download(ctx context.Context, dialer *netutil.Dialer, src source, beforeRequest func(net.Conn) error, beforeBody func()) (*response, error) {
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
	if resp.StatusCode == http.StatusOK {
		beforeBody()
	}
	return readResponse(src, resp)
}

func readResponse(src source, resp *http.Response) (*response, error) {
	r := &response{isError: resp.StatusCode != http.StatusOK}
	body := &countingReader{r: resp.Body}
	var err error
	switch resp.StatusCode {
	case http.StatusOK:
		r.catalog, err = readCatalog(body, resp.ContentLength)
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		if r.location, err = src.redirect(resp.Header.Get("Location")); err != nil {
			err = &problemError{BadRedirect, err}
		}
	case http.StatusNotFound:
		if _, err = omm.Parse(io.LimitReader(body, 100)); errors.Is(err, omm.ErrNoData) {
			err = &problemError{NoData, err}
			break
		}
		fallthrough
	default:
		err = &problemError{ErrorStatus, fmt.Errorf("the status is %d", resp.StatusCode)}
	}
	r.bytes = body.count
	return r, err
}

func readCatalog(body *countingReader, contentLength int64) (omm.Catalog, error) {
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
	}
	return nil, &problemError{NotOMM, err}
}

// A countingReader counts what it reads, and remembers a failure to read.
type countingReader struct {
	r     io.Reader
	count int64
	err   error
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.count += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		c.err = err
	}
	return n, err
}
