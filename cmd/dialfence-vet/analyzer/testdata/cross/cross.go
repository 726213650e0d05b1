// Package cross gets its clients from another package.
package cross

import (
	"context"
	"net/http"

	"github.com/dialfence/dialfence/netutil"
	"github.com/jackc/pgx/v5"
	"golang.org/x/oauth2"
	"google.golang.org/grpc"

	"operator.test/helpers"
	"operator.test/quiet"
)

func Quiet(ctx context.Context, d *netutil.Dialer, u string) {
	(&http.Client{Transport: helpers.Guarded(d)}).Get(u)
	helpers.NewClient(helpers.Guard(d, helpers.Tune(&http.Transport{}))).Get(u)
	helpers.NewClientOrDefault(d, nil).Get(u)

	secured := &http.Client{}
	helpers.Secure(secured, d)
	secured.Get(u)

	fresh := &http.Transport{}
	helpers.SetDialer(fresh, d)
	helpers.NewClient(fresh).Get(u)

	traced := d.Client(nil)
	traced.Transport = helpers.Trace(traced.Transport)

	grpc.NewClient("passthrough:///"+u, helpers.PlainOptions(helpers.GuardOptions(d)...)...)
	helpers.Dial(u, helpers.GuardOptions(d)...)

	config, _ := pgx.ParseConfig(u)
	helpers.GuardPostgres(config, d)
	pgx.ConnectConfig(ctx, config)

	new(oauth2.Config).Client(helpers.WithClient(ctx, d.Client(nil)))
}

func ReportedInTheHelper(u string) {
	t := helpers.Unguarded()
	t.Proxy = http.ProxyFromEnvironment
	helpers.NewClient(t).Get(u)
}

func Reported(d *netutil.Dialer, u string) {
	helpers.NewClient(nil).Get(u)                             // want `helpers.NewClient is not guarded \(it uses http.Client\): pass it a guard in rt`
	helpers.NewClient(helpers.Tune(&http.Transport{})).Get(u) // want `^http.Transport`
	helpers.Dial(u, grpc.WithUserAgent(""))                   // want `helpers.Dial`
	grpc.NewClient(u, helpers.PlainOptions()...)              // want `grpc.NewClient is not guarded`
	helpers.Guarded(d).Proxy = http.ProxyFromEnvironment      // want `http.Transport.Proxy`
	quiet.NewGeneratedClient(u).Get(u)                        // want `quiet.NewGeneratedClient`

	clone := http.DefaultTransport.(*http.Transport).Clone()
	helpers.SetDialer(clone, d) // want `helpers.SetDialer leaves the environment's proxy in place`
	helpers.NewClient(clone).Get(u)
}
