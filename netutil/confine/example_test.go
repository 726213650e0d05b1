package confine_test

import (
	"log"
	"os/exec"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/confine"
)

func ExampleStart() {
	dialer, err := netutil.NewDialer(netutil.Policy{Posture: netutil.AllowlistOnly(), Allow: allowlist.MustParse("git.example.com:22")}, nil)
	if err != nil {
		log.Fatal(err)
	}
	cmd := exec.Command("git", "clone", "--recurse-submodules", "ssh://git@git.example.com/team-a/charts")
	process, err := confine.Start(cmd, dialer.Scope("team-a"), nil)
	if err != nil {
		log.Fatal(err)
	}
	err = process.Wait()
	log.Print(err)
}
