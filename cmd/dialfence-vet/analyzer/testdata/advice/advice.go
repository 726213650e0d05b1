// Package advice follows the advice for libraries that are in no table.
package advice

import (
	"context"

	"example.org/acme/hooks"
	"example.org/acme/sdk"
	"github.com/dialfence/dialfence/netutil"
)

func Advised(ctx context.Context, u string) {
	sdk.New(u).List(u)          // want `: add sdk.WithHTTPClient\(dialer.Client\(nil\)\)$`
	sdk.NewLazy().Send()        // want `: set Lazy.HTTPClient to dialer.Client\(nil\)$`
	hooks.Argument(u, nil)      // want `: pass dialer.Transport\(nil\) as rt$`
	hooks.Field(u, nil)         // want `: set Options.Network.Dial to dialer.Dial$`
	hooks.Tunnel(u, nil)        // want `: pass a function that connects through dialer as open$`
	hooks.Concrete(u, nil, nil) // want `: it takes no client`
	hooks.Edit(u)               // want `: add an option to set Options.Network.Dial to dialer.Dial$`
	hooks.Context(ctx, u)       // want `: pass hooks.ClientContext\(ctx, dialer.Client\(nil\)\) as its context$`
	hooks.NewSettable(u)        // want `: call its SetHTTPClient with dialer.Client\(nil\)$`
	hooks.New(u)                // want `: use hooks.NewWithClient with dialer.Client\(nil\)$`
	hooks.NewFixed(u)           // want `: it takes no client, so call egress.GuardDefaultTransport`
	hooks.Both(u)               // want `\(it uses net.Dial\): it takes no client, and egress.GuardDefaultTransport may not cover`
}

func Followed(ctx context.Context, dialer *netutil.Dialer, u string) {
	hooks.Argument(u, dialer.Transport(nil))
	var options hooks.Options
	options.Network.Dial = dialer.Dial
	hooks.Field(u, &options)
	hooks.Edit(u, func(o *hooks.Options) { o.Network.Dial = dialer.Dial })
	hooks.Context(hooks.ClientContext(ctx, dialer.Client(nil)), u)
	hooks.NewSettable(u).SetHTTPClient(dialer.Client(nil))
	hooks.NewWithClient(u, dialer.Client(nil))
}
