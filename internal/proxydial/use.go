package proxydial

import "context"

// A Use says what will be spoken on a connection. It selects the proxy and how
// to talk to it, and never affects what a policy permits.
type Use uint8

const (
	// Stream is TLS or an unknown protocol. It is tunneled through HTTPS_PROXY.
	Stream Use = iota
	// PlainHTTP is tunneled through HTTP_PROXY.
	PlainHTTP
	// Forwarded is plain HTTP sent to HTTP_PROXY itself, with the whole URL in the request line.
	Forwarded
)

type useKey struct{}

// WithUse returns a context for dialing a connection for use. The context is
// the only way to pass it through the dial hook of net/http.
func WithUse(ctx context.Context, use Use) context.Context {
	return context.WithValue(ctx, useKey{}, use)
}

// TakeUse returns the use in ctx, which is Stream unless one was set. It also
// returns a context without it, so that a dial made by a hook does not inherit it.
func TakeUse(ctx context.Context) (context.Context, Use) {
	use, _ := ctx.Value(useKey{}).(Use)
	if use != Stream {
		ctx = WithUse(ctx, Stream)
	}
	return ctx, use
}
