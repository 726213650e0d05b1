// Package route tells the Dialer, through a context, what a connection is for.
// That decides which proxy it takes and how, and never what is permitted.
package route

import "context"

// A Use is what will be spoken on a connection.
type Use uint8

const (
	// Stream is TLS or an unknown protocol: it takes HTTPS_PROXY, through a tunnel.
	Stream Use = iota
	// PlainHTTP takes HTTP_PROXY, through a tunnel.
	PlainHTTP
	// Forwarded takes HTTP_PROXY without a tunnel: its requests are in proxy form.
	Forwarded
)

type key struct{}

// With returns a context for dialing a connection for use.
func With(ctx context.Context, use Use) context.Context {
	return context.WithValue(ctx, key{}, use)
}

// From returns the use in ctx, which is Stream unless one was set.
func From(ctx context.Context) Use {
	use, _ := ctx.Value(key{}).(Use)
	return use
}
