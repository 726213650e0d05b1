// Package subprocess runs other programs.
package subprocess

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/confine"
	"github.com/dialfence/dialfence/netutil/egressproxy"

	"operator.test/helpers"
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

var command = exec.CommandContext // tests replace it

func Indirect(ctx context.Context, dir, u string) {
	command(ctx, "git", "clone", u).Run()                     // want `exec.CommandContext of git`
	exec.Command("timeout", "30", "git", "clone", u).Run()    // want `exec.Command of git`
	exec.Command("sh", "-c", "cd "+dir+" && git pull").Run()  // want `exec.Command of sh`
	exec.Command("sh", "-c", fmt.Sprintf("cd %s", dir)).Run() // want `exec.Command of sh`
	exec.Command("sh", "-c", "curl https://$HOST/").Run()     // want `exec.Command of curl`

	argv := []string{"git", "clone"}
	if dir != "" {
		argv = append(argv, "--depth=1")
	}
	argv = append(argv, u)
	exec.Command(argv[0], argv[1:]...).Run() // want `exec.Command of git`

	cmd := exec.Command("curl", "https://example.com/") // want `exec.Command of curl`
	cmd.Args = append(cmd.Args, u)
	cmd.Run()
}

func ArgumentsFromLoop(paths []string) {
	args := []string{"fetch"}
	for _, path := range paths {
		args = append(args, path)
	}
	exec.Command("git", args...).Run() // want `exec.Command of git`
}

func localGit(dir string, args ...string) error {
	return exec.Command("git", append([]string{"-C", dir}, args...)...).Run()
}

func OnlyLocalCallers(dir string) {
	localGit(dir, "rev-parse", "HEAD")
	localGit(dir, "status")
}

func Run(name string, args ...string) error { return exec.Command(name, args...).Run() }

func Runners(ctx context.Context, d *netutil.Dialer, u string) {
	Run("helm", "pull", u)              // want `subprocess.Run of helm is not guarded`
	helpers.Run(ctx, "git", "clone", u) // want `helpers.Run of git is not guarded`
	helpers.Run(ctx, "git", "status")
	helpers.RunGuarded(d, "git", "clone", u)
	helpers.Command("git", "clone", u).Run() // want `helpers.Command of git is not guarded`

	cmd := helpers.Command("git", "clone", u)
	egressproxy.Attach(cmd, d, nil)
	cmd.Run()
}

func Confined(d *netutil.Dialer, host string) {
	confine.Start(exec.Command("git", "clone", host), d, nil)
	cmd := exec.Command("ssh", host)
	cmd.Stdout = os.Stdout
	confine.Start(cmd, d, nil)
}

func IgnoresTheProxy(d *netutil.Dialer, host string) {
	cmd := exec.Command("ssh", host) // want `exec.Command of ssh is not guarded: it ignores the proxy variables`
	egressproxy.Attach(cmd, d, nil)
	cmd.Run()
}
