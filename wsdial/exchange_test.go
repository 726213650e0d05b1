package wsdial_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/wsdial"
)

func then(first, second func(net.Conn)) func(net.Conn) {
	return func(conn net.Conn) { first(conn); second(conn) }
}

func hangUp(conn net.Conn) { conn.Close() }

// repeat sends data until the client leaves, with a pause that keeps the load bounded.
func repeat(data string) func(net.Conn) {
	return func(conn net.Conn) {
		for range 10_000 {
			if _, err := fmt.Fprint(conn, data); err != nil {
				return
			}
			time.Sleep(time.Millisecond)
		}
	}
}

func status(code int) func(net.Conn) {
	return answer(fmt.Sprintf("HTTP/1.1 %d Hunter2\r\nLocation: ws://gnb.svc/?hunter2\r\nContent-Length: 99\r\n\r\nhunter2", code))
}

var misbehaviors = map[string]struct {
	tls    bool
	script func(net.Conn)
	want   string
	stalls bool
}{
	"replies, and ignores the close frame": {script: answer(upgrade + "\x81\x02ok"), want: "ok"},
	"replies, and hangs up":                {script: then(answer(upgrade), func(c net.Conn) { _, _ = c.Read(make([]byte, 99)); fmt.Fprint(c, "\x81\x02ok"); c.Close() }), want: "ok"},
	"replies, and starts a frame":          {script: answer(upgrade + "\x81\x02ok\x81\x7d"), want: "ok"},

	"stalls in TLS":        {tls: true, script: func(net.Conn) {}, want: "unreachable", stalls: true},
	"stalls before HTTP":   {script: answer(""), want: "unreachable", stalls: true},
	"stalls in the header": {script: answer("HTTP/1.1 101 Switching Protocols\r\n"), want: "unreachable", stalls: true},
	"drips the header":     {script: then(answer("HTTP/1.1 101 Switching Protocols\r\nX: "), repeat("x")), want: "unreachable", stalls: true},
	"stalls before reply":  {script: answer(upgrade), want: "unanswered", stalls: true},
	"stalls in the reply":  {script: answer(upgrade + "\x81\x05ab"), want: "unanswered", stalls: true},
	"only pings":           {script: then(answer(upgrade), repeat("\x89\x00")), want: "unanswered", stalls: true},
	"sends empty frames":   {script: then(answer(upgrade+"\x01\x00"), repeat("\x00\x00")), want: "unanswered", stalls: true},

	"hangs up at once":       {script: hangUp, want: "unreachable"},
	"hangs up in the header": {script: then(answer("HTTP/1.1 101 Switching Protocols\r\n"), hangUp), want: "unreachable"},
	"hangs up after upgrade": {script: then(answer(upgrade), hangUp), want: "unanswered"},
	"hangs up in the reply":  {script: then(answer(upgrade+"\x81\x05ab"), hangUp), want: "unanswered"},
	"sends a close frame":    {script: answer(upgrade + "\x88\x06\x03\xe8\x1b[2J"), want: "unanswered"},
	"says too big":           {script: answer(upgrade + "\x88\x02\x03\xf1"), want: "unanswered"},

	"announces a huge frame": {script: then(answer(upgrade+"\x81\x7f\x7f\xff\xff\xff\xff\xff\xff\xff"), repeat(strings.Repeat("x", 4096))), want: "too large"},
	"fragments endlessly":    {script: then(answer(upgrade+"\x01\x00"), repeat("\x00\x7e\x10\x00"+strings.Repeat("x", 4096))), want: "too large"},
	"is one byte over":       {script: answer(upgrade + "\x81\x7e\x40\x01" + strings.Repeat("x", 16385)), want: "too large"},

	"redirects":           {script: status(302), want: "rejected 302"},
	"redirects for good":  {script: status(308), want: "rejected 308"},
	"is a web server":     {script: status(200), want: "rejected 200"},
	"forbids":             {script: status(403), want: "rejected 403"},
	"is busy":             {script: status(429), want: "unreachable"},
	"timed out":           {script: status(408), want: "unreachable"},
	"has no backend":      {script: status(502), want: "unreachable"},
	"upgrades to nothing": {script: status(101), want: "rejected 101"},
	"has the wrong key":   {script: answer(strings.Replace(upgrade, "%s", "wrong", 1)), want: "rejected 101"},
	"is not HTTP":         {script: then(answer("SSH-2.0-OpenSSH\r\n"), hangUp), want: "rejected 0"},
	"rambles":             {script: answer(strings.Repeat("blah", 1000) + "\r\n"), want: "rejected 0"},
	"has a huge header":   {script: then(answer("HTTP/1.1 200 OK\r\nX: "), repeat(strings.Repeat("x", 4096))), want: "rejected 0"},
	"is not TLS":          {tls: true, script: func(c net.Conn) { fmt.Fprint(c, "HTTP/1.1 400 Bad Request\r\n\r\n") }, want: "unreachable"},
}

// kindOf names every kind that err matches. There should be exactly one.
func kindOf(err error) string {
	var kinds []string
	for kind, sentinel := range map[string]error{
		"invalid": netutil.ErrInvalidTarget, "denied": netutil.ErrDenied, "header": wsdial.ErrInvalidHeader, "credentials": wsdial.ErrCredentials,
		"unreachable": wsdial.ErrUnreachable, "too large": wsdial.ErrMessageTooLarge, "unanswered": wsdial.ErrUnanswered,
	} {
		if errors.Is(err, sentinel) {
			kinds = append(kinds, kind)
		}
	}
	if rejected, ok := errors.AsType[*wsdial.HandshakeError](err); ok {
		kinds = append(kinds, fmt.Sprint("rejected ", rejected.StatusCode))
	}
	return strings.Join(kinds, " and ")
}

func checkExchange(t *testing.T, d *netutil.Dialer, address, name string, opts *wsdial.Options) {
	c := misbehaviors[name]
	scheme := map[bool]string{false: "ws://", true: "wss://"}[c.tls]
	reply, err := wsdial.Exchange(t.Context(), d, scheme+address+"/?hunter2", []byte("{}"), opts)
	require.Equal(t, c.want, string(reply)+kindOf(err), "%v", err)
	require.Equal(t, c.stalls, errors.Is(err, context.DeadlineExceeded), "%v", err)
	if err != nil {
		require.NotContains(t, strings.ToLower(err.Error()), "hunter2")
		require.Equal(t, netutil.SafeText(err.Error(), 600), err.Error())
	}
}

// On the fake clock of synctest the time is exact, and a goroutine left behind fails the test.
func TestMisbehavingServersOnAFakeClock(t *testing.T) {
	for name, c := range misbehaviors {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newLab(t)
				serve(t, l.net.Listen("10.0.0.1:8001"), c.script)
				start := time.Now()
				checkExchange(t, l.dialer, "gnb.svc:8001", name, nil)
				if c.stalls {
					require.Equal(t, 5*time.Second, time.Since(start))
				} else {
					require.LessOrEqual(t, time.Since(start), 100*time.Millisecond)
				}
				require.Len(t, l.dns.Lookups(), 1)
				require.Len(t, l.net.Attempts(), 1)
			})
		})
	}
}

func TestMisbehavingServersOnLoopback(t *testing.T) {
	for name, c := range misbehaviors {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ln, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			serve(t, ln, c.script)
			d, err := netutil.NewDialer(netutil.Policy{Allow: allowlist.MustParse(ln.Addr().String())}, nil)
			require.NoError(t, err)
			opts := &wsdial.Options{Timeout: time.Minute}
			if c.stalls {
				opts.Timeout = 2 * time.Second
			}
			checkExchange(t, d, ln.Addr().String(), name, opts)
		})
	}
}

func TestStallsBeforeTheHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t)
		defer l.net.Listen("10.0.0.1:80").Close() // never accepts
		waiting := &wsdial.Options{Credentials: func(ctx context.Context) (wsdial.Credentials, error) {
			<-ctx.Done()
			return wsdial.Credentials{}, ctx.Err()
		}}
		for want, opts := range map[string]*wsdial.Options{"unreachable": nil, "credentials": waiting} {
			start := time.Now()
			_, err := wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", nil, opts)
			require.Equal(t, want, kindOf(err))
			require.Equal(t, 5*time.Second, time.Since(start))
		}
	})
}

func TestAServerThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t)
		serve(t, l.net.Listen("10.0.0.1:80"), then(answer(upgrade), func(net.Conn) { time.Sleep(time.Hour) }))
		start := time.Now()
		_, err := wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", make([]byte, 1<<20), &wsdial.Options{MaxMessage: -1, Timeout: time.Second})
		require.Equal(t, "unanswered", kindOf(err))
		require.Equal(t, time.Second, time.Since(start))
	})
}

// The WebSocket answers an oversized reply with a close frame, and would wait seconds for room to do so.
func TestAServerThatWritesWithoutReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t)
		serve(t, l.net.Listen("10.0.0.1:80"), then(answer(upgrade+"\x01\x00"), repeat("\x00\x7e\x10\x00"+strings.Repeat("x", 4096))))
		const fillsTheBuffer = 256<<10 - 14 // with the frame's header
		start := time.Now()
		_, err := wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", make([]byte, fillsTheBuffer), &wsdial.Options{MaxMessage: fillsTheBuffer, Timeout: time.Second})
		require.Equal(t, "too large", kindOf(err))
		require.Equal(t, time.Second, time.Since(start))
	})
}

func TestATemporaryStatusKeepsItsRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"120":                           2 * time.Minute,
		"Sat, 01 Jan 2000 00:01:00 GMT": time.Minute, // the fake clock starts at midnight
		"Fri, 31 Dec 1999 00:00:00 GMT": 0,
		"99999999999999999999":          math.MaxUint32 * time.Second,
		"-1":                            0,
		"":                              0,
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLab(t)
			serve(t, l.net.Listen("10.0.0.1:80"), answer("HTTP/1.1 429 Busy\r\nRetry-After: "+header+"\r\n\r\n"))
			_, err := wsdial.Dial(t.Context(), l.dialer, "ws://gnb.svc", nil)
			var busy *wsdial.StatusError
			require.ErrorAs(t, err, &busy)
			require.Equal(t, 429, busy.StatusCode)
			require.Equal(t, want, busy.RetryAfter, header)
		})
	}
}

func TestALargeRequestAndALargeReplyDiffer(t *testing.T) {
	l := newLab(t)
	serve(t, l.net.Listen("10.0.0.1:80"), answer(upgrade+"\x81\x05large"))
	_, err := wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", []byte("large"), &wsdial.Options{MaxMessage: 4})
	require.ErrorIs(t, err, wsdial.ErrRequestTooLarge)
	require.NotErrorIs(t, err, wsdial.ErrReplyTooLarge)
	_, err = wsdial.Exchange(t.Context(), l.dialer, "ws://gnb.svc", nil, &wsdial.Options{MaxMessage: 4})
	require.ErrorIs(t, err, wsdial.ErrReplyTooLarge)
	require.NotErrorIs(t, err, wsdial.ErrRequestTooLarge)
}
