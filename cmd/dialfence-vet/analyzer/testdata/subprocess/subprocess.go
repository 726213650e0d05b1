// Package subprocess runs other programs.
package subprocess

import (
	"context"
	"os"
	"os/exec"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

func git(args ...string) error {
	return exec.Command("git", args...).Run() // want `exec.Command of git is not guarded: call egressproxy.Attach`
}

func Unguarded(ctx context.Context, u string) {
	git("clone", u)
	exec.CommandContext(ctx, "/usr/bin/helm", "pull", u).Run() // want `exec.CommandContext of helm`
	exec.Command("sh", "-c", "cd /tmp && curl -O "+u).Run()    // want `exec.Command of curl`
	exec.Command("bash", "-c", u).Run()                        // want `exec.Command of bash`
	wget, _ := exec.LookPath("wget")
	exec.Command(wget, u).Run() // want `exec.Command of wget`
}

func NoConnection(dir string) {
	exec.Command("git", "-C", dir, "rev-parse", "HEAD").Run()
	exec.Command("tar", "xf", dir).Run()
	exec.Command("curl", "https://example.com/").Run()
	exec.Command("dialfence", "exec", "--", "git", "clone", dir).Run()
}

func Guarded(d *netutil.Dialer, u string) error {
	cmd := exec.Command("git", "clone", u)
	proxy, err := egressproxy.Attach(cmd, d, nil)
	if err != nil {
		return err
	}
	defer proxy.Close()
	cmd.Env = append(cmd.Env, "GIT_TERMINAL_PROMPT=0")
	return cmd.Run()
}

func Sometimes(d *netutil.Dialer, u string) {
	cmd := exec.Command("git", "clone", u) // want `exec.Command of git`
	if d != nil {
		egressproxy.Attach(cmd, d, nil)
	}
	cmd.Run()
}

func Undone(d *netutil.Dialer, u string) {
	cmd := exec.Command("git", "clone", u)
	egressproxy.Attach(cmd, d, nil)
	cmd.Env = os.Environ() // want `exec.Cmd.Env replaces the proxy variables`
	cmd.Run()
}
