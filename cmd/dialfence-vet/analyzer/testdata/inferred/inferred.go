// Package inferred uses a library that is in no table.
package inferred

import (
	"net/http"

	"example.org/acme/sdk"
	"github.com/dialfence/dialfence/netutil"
)

func Unguarded(u string) {
	sdk.Ping(u) // want `sdk.Ping is not guarded \(it uses net.Dial\)`

	c := sdk.New(u, sdk.WithToken("")) // want `sdk.New is not guarded \(it uses http.Client\)`
	c.List("/items")

	sdk.NewLazy().Send() // want `sdk.NewLazy is not guarded`
	(&sdk.Lazy{}).Send() // want `sdk.Lazy`

	sdk.NewEmbedded().Send(u) // want `sdk.NewEmbedded`
	sdk.Query(u)              // want `sdk.Query`

	sdk.Reference{URL: u}.Fetch() // want `sdk.Reference`

	(&http.Client{Transport: sdk.Wrap(nil)}).Get(u) // want `sdk.Wrap`
}

func OneCause(u string) {
	sdk.Open(sdk.Config{Address: u}).List(u)               // want `sdk.Open`
	sdk.ListAll(sdk.New(u))                                // want `sdk.New`
	sdk.New(u, sdk.WithHTTPClient(&http.Client{})).List(u) // want `^http.Client`
}

func Guarded(d *netutil.Dialer, u string) {
	sdk.New(u, sdk.WithHTTPClient(d.Client(nil))).List(u)
	sdk.New(u).SetDebug().SetTransport(d.Transport(nil)).List(u)
	(&sdk.Lazy{HTTPClient: d.Client(nil)}).Send()
	(&http.Client{Transport: sdk.Wrap(d.Transport(nil))}).Get(u)

	lazy := sdk.NewLazy()
	lazy.HTTPClient = d.Client(nil)
	lazy.Send()
}

func NoConnection(u string) *sdk.Document {
	sdk.Parse(u)
	sdk.Log(u)
	sdk.NewServer().Serve()
	sdk.Ping("localhost:1234")
	return &sdk.Document{URL: u}
}

func MethodThatMakesAClient() *sdk.Lazy {
	lazy := &sdk.Lazy{}
	lazy.HTTPClient = lazy.MakeClient() // want `sdk.Lazy.MakeClient`
	return lazy
}
