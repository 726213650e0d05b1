//go:build linux

package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A program is a proxy that permits 127.0.0.1, and logs each decision to a file.
// In its settings, BIN is the folder of the programs, RUN that of one process,
// and PORT the port to listen on.
type program struct {
	name      string
	args, env string // separated by spaces
	files     map[string]string
	log       string // the file in RUN that has the decisions
	debian    bool   // it comes from a package
}

const debianLibraries = "LD_LIBRARY_PATH=BIN/libraries"

var programs = []program{{
	name:  "dialfence",
	args:  "BIN/dialfence proxy --policy policy.yaml --listen 127.0.0.1:PORT",
	files: map[string]string{"policy.yaml": "posture: PublicOnly\nallow: 127.0.0.1\n"},
	log:   "output",
}, {
	name:   "Traffic Server",
	args:   "BIN/usr/bin/traffic_server",
	env:    debianLibraries + " PROXY_CONFIG_CONFIG_DIR=RUN",
	debian: true,
	log:    "decisions.log",
	files: map[string]string{
		"records.config": `CONFIG proxy.config.http.server_ports STRING PORT:ip-in=127.0.0.1
CONFIG proxy.config.url_remap.remap_required INT 0
CONFIG proxy.config.reverse_proxy.enabled INT 0
CONFIG proxy.config.http.connect_ports STRING *
CONFIG proxy.config.http.cache.http INT 0
CONFIG proxy.config.exec_thread.autoconfig.scale FLOAT 1.0
CONFIG proxy.config.admin.user_id STRING #-1
CONFIG proxy.config.crash_log_helper STRING NULL
CONFIG proxy.config.bin_path STRING BIN/usr/bin
CONFIG proxy.config.local_state_dir STRING RUN
CONFIG proxy.config.log.logfile_dir STRING RUN
CONFIG proxy.config.log.max_space_mb_headroom INT 10
CONFIG proxy.config.body_factory.template_sets_dir STRING BIN/etc/trafficserver/body_factory
`,
		"ip_allow.yaml": `ip_allow:
  - {apply: in, ip_addrs: 127.0.0.1, action: allow, methods: ALL}
  - {apply: out, ip_addrs: 127.0.0.1, action: allow, methods: ALL}
  - {apply: out, ip_addrs: 0/0, action: deny, methods: ALL}
`,
		"logging.yaml": `logging:
  formats: [{name: decisions, format: '%<cqtq> %<chi> %<crc>/%<pssc> %<cqhm> %<shn>'}]
  logs: [{filename: decisions, format: decisions, mode: ascii}]
`,
		"remap.config": "", "storage.config": "", "ssl_multicert.config": "",
	},
}, {
	name:   "Squid",
	args:   "BIN/usr/sbin/squid -N -f squid.conf",
	env:    debianLibraries,
	debian: true,
	log:    "decisions.log",
	files: map[string]string{"squid.conf": `http_port 127.0.0.1:PORT
acl target dst -n 127.0.0.1
http_access allow target
http_access deny all
cache deny all
access_log stdio:RUN/decisions.log
buffered_logs on
cache_log /dev/null
pid_filename none
pinger_enable off
visible_hostname localhost
udp_incoming_address 127.0.0.1
max_filedescriptors 8192
mime_table /dev/null
icon_directory RUN
error_directory BIN/usr/share/squid-langpack/templates
unlinkd_program BIN/usr/lib/squid/unlinkd
logfile_daemon BIN/usr/lib/squid/log_file_daemon
`},
}, {
	name: "smokescreen",
	args: "BIN/smokescreen --listen-ip 127.0.0.1 --listen-port PORT --allow-range 127.0.0.1/32 --statsd-address=",
	log:  "output",
}}

// unpackDebian unpacks the two servers, and the libraries that they lack, without installing them.
const unpackDebian = `set -euo pipefail
apt-get install --simulate --reinstall --no-install-recommends trafficserver squid squid-langpack |
	awk '$1 == "Inst" {print $2}' | xargs apt-get download
for deb in *.deb; do dpkg -x "$deb" .; done
mkdir libraries
find "$PWD" -name 'lib*.so.*' -not -path '*/libraries/*' -exec ln -sft libraries {} +`

// install puts the programs into dir, and returns those that it could get.
func install(dir string) ([]program, error) {
	for _, args := range [][]string{
		{"-C", "../..", "build", "-o", dir, "./cmd/dialfence"},
		{"build", "-o", dir, "github.com/stripe/smokescreen"},
	} {
		if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("go %s: %w\n%s", args, err, output)
		}
	}
	unpack := exec.Command("bash", "-c", unpackDebian)
	unpack.Dir = dir
	if output, err := unpack.CombinedOutput(); err != nil {
		log.Printf("Leaving out Traffic Server and Squid, which need Debian or Ubuntu after apt-get update: %v\n%s", err, output)
		return slices.DeleteFunc(slices.Clone(programs), func(p program) bool { return p.debian }), nil
	}
	return programs, nil
}

// command writes the program's files to a new folder, and returns the command that runs it there.
func (p program) command(bin, port string) (*exec.Cmd, error) {
	dir, err := os.MkdirTemp(bin, "run")
	if err != nil {
		return nil, err
	}
	expand := strings.NewReplacer("BIN", bin, "RUN", dir, "PORT", port).Replace
	for name, content := range p.files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(expand(content)), 0o644); err != nil {
			return nil, err
		}
	}
	args := strings.Fields(expand(p.args))
	cmd := exec.Command(args[0], args[1:]...)
	// No upstream proxy, and the Go runtime's defaults.
	cmd.Dir, cmd.Env = dir, append([]string{}, strings.Fields(expand(p.env))...)
	return cmd, errors.Join(os.Chmod(bin, 0o755), os.Chmod(dir, 0o777)) // under root, it runs as nobody
}
