// Package httpsonly forgets go-git's other transports.
package httpsonly

import (
	"github.com/dialfence/dialfence/netutil"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
)

func Setup(d *netutil.Dialer) {
	client.InstallProtocol("https", client.NewHTTP(d.Client(nil))) // want `leaves ssh:// and git:// URLs unguarded`
}
