package wsdial

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coder/websocket"

	"github.com/dialfence/dialfence/netutil"
)

// closeGrace is how long Exchange waits for the server to answer its close frame.
const closeGrace = 100 * time.Millisecond

// Exchange dials as [Dial] does, sends request as one text message, returns the
// first message that the server sends and closes, all within [Options.Timeout].
// It never sends twice. opts may be nil.
func Exchange(ctx context.Context, d *netutil.Dialer, url string, request []byte, opts *Options) ([]byte, error) {
	opts = opts.withDefaults()
	ctx, cancel := opts.withTimeout(ctx)
	defer cancel()

	e, err := checkEndpoint(ctx, d, url)
	if err != nil {
		return nil, d.Redact(e.wrap(err))
	}
	reply, err := e.exchange(ctx, d, request, opts)
	return reply, d.Redact(e.wrap(err))
}

func (e endpoint) exchange(ctx context.Context, d *netutil.Dialer, request []byte, opts *Options) ([]byte, error) {
	if opts.MaxMessage > 0 && int64(len(request)) > opts.MaxMessage {
		return nil, fmt.Errorf("%w: the request has %d bytes and the limit is %d", ErrRequestTooLarge, len(request), opts.MaxMessage)
	}
	ws, conn, err := e.open(ctx, d, opts)
	if err != nil {
		return nil, err
	}

	// The WebSocket and TLS each wait for seconds when they close. Closing the
	// connection beneath them is what keeps the call within its time.
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	defer stop()
	reply, err := roundTrip(ctx, ws, request, opts.MaxMessage)
	if err == nil {
		grace := time.AfterFunc(closeGrace, func() { conn.Close() })
		defer grace.Stop()
		_ = ws.Close(websocket.StatusNormalClosure, "") // the reply counts even if closing fails
	}
	conn.Close()
	ws.CloseNow()
	return reply, err
}

func roundTrip(ctx context.Context, ws *websocket.Conn, request []byte, limit int64) ([]byte, error) {
	var reply []byte
	err := ws.Write(ctx, websocket.MessageText, request)
	if err == nil {
		_, reply, err = ws.Read(ctx)
	}
	switch {
	case errors.Is(err, websocket.ErrMessageTooBig) || limit > 0 && int64(len(reply)) > limit:
		return nil, fmt.Errorf("%w: the reply is over the limit of %d bytes", ErrReplyTooLarge, limit)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnanswered, interrupted(ctx, err))
	}
	return reply, nil
}
