package ommcache

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/examples/internal/omm/ommtest"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

// endless writes up to 1 GiB of valid JSON, and stops when the client hangs up.
func endless(w io.Writer) {
	chunk := strings.Repeat(" ", 32<<10) + "{},"
	_, err := io.WriteString(w, "[")
	for written := 0; err == nil && written < 1<<30; written += len(chunk) {
		_, err = io.WriteString(w, chunk)
	}
}

func TestEveryHTTPAnswerIsHeld(t *testing.T) {
	for name, tt := range map[string]struct {
		handler http.HandlerFunc
		want    Problem
	}{
		"403":                   {text(http.StatusForbidden, ""), ErrorStatus},
		"404":                   {text(http.StatusNotFound, "<html>"), ErrorStatus},
		"206 with elements":     {text(http.StatusPartialContent, ommtest.JSON(ommtest.Constellation(1)...)), ErrorStatus},
		"unknown object":        {text(http.StatusOK, "No GP data found"), NoData},
		"unknown object as 404": {text(http.StatusNotFound, "No GP data found"), NoData},
		"unknown group":         {text(http.StatusOK, `Invalid query: "GROUP=starlnk"`), InvalidQuery},
		"unknown group as 400":  {text(http.StatusBadRequest, "Invalid query"), InvalidQuery},
		"503":                   {text(http.StatusServiceUnavailable, ""), ErrorStatus},
		"a login page":          {text(http.StatusOK, "<html>"), NotOMM},
		"a redirect loop":       {redirect("/gp"), BadRedirect},
		"no Location":           {redirect(""), BadRedirect},
		"malformed Location":    {redirect("http://[::1"), BadRedirect},
		"Location with a user":  {redirect("http://user:password@public.test/"), BadRedirect},
		"a stalled body":        {stalledBody, Incomplete},
		"a short body":          {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100") }, Incomplete},
		"announced as huge":     {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", fmt.Sprint(1<<30)) }, TooLarge},
		"huge when decompressed": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			endless(compressor)
		}, TooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, w *world) {
				s := w.serve(publicAddr, tt.handler)
				w.expect("a", publicURL, tt.want, 0)
				time.Sleep(holdTime - time.Second)
				w.restart()
				w.expect("b", publicURL, tt.want, 0)
				require.Equal(t, 1, s.count())

				s.set(objects(1))
				time.Sleep(time.Second)
				w.expect("a", publicURL, "", 1)
			})
		})
	}
}

func TestRedirectDoesNotLeaveHTTPS(t *testing.T) {
	src, err := parseSource("https://a.test/dir/file")
	require.NoError(t, err)
	_, err = src.redirect("http://a.test/")
	require.ErrorContains(t, err, "from https to http")
	next, err := src.redirect("other?a=b")
	require.NoError(t, err)
	require.Equal(t, "https://a.test/dir/other?a=b", next)
}

// The address that counts is the source's, and not the proxy's.
func TestFetchThroughAProxy(t *testing.T) {
	for _, mode := range []netutil.ProxyMode{netutil.ProxyByAddress, netutil.InsecureProxySendName} {
		run(t, func(t *testing.T, w *world) {
			opts := netutil.Options{Resolver: &w.dns, Connect: w.network.Connect}
			anywhere, err := netutil.NewDialer(netutil.Policy{Posture: netutil.Unrestricted()}, &opts)
			require.NoError(t, err)
			proxy, err := egressproxy.New(anywhere, nil)
			require.NoError(t, err)
			go proxy.Serve(w.network.Listen("127.0.0.1:3128")) //nolint:errcheck // It ends with Close.
			defer proxy.Close()

			opts.Proxy = &netutil.Proxy{URL: "http://127.0.0.1:3128", Mode: mode}
			w.dialer, err = netutil.NewDialer(withGrant(privateAddr), &opts)
			require.NoError(t, err)
			w.restart()
			w.serve(privateAddr, objects(1))
			w.expect("granted", privateURL, "", 1)
			w.restart()
			w.expect("granted", privateURL, "", 1)
			w.expect("other", privateURL, NotAllowed, 0)
			require.Equal(t, []string{"127.0.0.1:3128", privateAddr + ":80"}, w.network.Attempts())
		})
	}
}
