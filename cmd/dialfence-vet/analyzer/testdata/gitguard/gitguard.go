// Package gitguard guards go-git, which takes its client for the whole process.
package gitguard

import (
	"github.com/dialfence/dialfence/netutil"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
)

func Setup(d *netutil.Dialer) {
	clear(client.Protocols)
	client.InstallProtocol("https", client.NewHTTP(d.Client(nil)))
}

func Clone(dir string, options any) { git.PlainClone(dir, options) }
