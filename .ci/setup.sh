#!/usr/bin/env bash
# Installs pinned tools into .tools/, and does nothing for those already there.
#
#   .ci/setup.sh servers          the servers that tests run; writes their paths to .tools/servers.env
#   .ci/setup.sh controller-gen   and likewise the other tools at the end of this file, into .tools/bin
set -euo pipefail

KUBERNETES=1.34.3
OLDEST_KUBERNETES=1.31.4
ETCD=3.4.16
NGINX=1.31.1
TRAEFIK=3.7.1
CADDY=2.11.2
REDIS=8.8.0
SETUP_ENVTEST=v0.25.3
CONTROLLER_GEN=v0.23.0
GOLANGCI_LINT=2.12.2
ACTIONLINT=1.7.12
GORELEASER=2.11.2
HELM=4.2.0
COSIGN=3.0.4
GOVULNCHECK=v1.10.0
APIDIFF=v0.0.0-20261121134650-e1094eeca1b5

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
mkdir -p "$tools/bin"

has() { command -v "$1" >/dev/null; }

# conda NAME PACKAGE... prints the bin folder of an environment with these packages.
conda() {
	local dir=$tools/$1
	shift
	if [ ! -e "$dir/.complete" ]; then
		echo "installing $*" >&2
		rm -rf "$dir"
		micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "$@" >&2 || exit
		touch "$dir/.complete"
	fi
	echo "$dir/bin"
}

# program_of PACKAGE prints the name that go install gives to the program.
program_of() { basename "${1%/v[0-9]}"; }

# go_tool PACKAGE VERSION links the program into .tools/bin.
go_tool() {
	local name
	name=$(program_of "$1")
	local dir=$tools/$name-$2
	if [ ! -x "$dir/$name" ]; then
		echo "installing $name $2" >&2
		GOBIN=$dir go install "$1@$2" || exit
	fi
	ln -sf "$dir/$name" "$tools/bin/$name"
}

# conda_tool NAME VERSION PACKAGE links a program from conda-forge into .tools/bin, or else does as go_tool.
conda_tool() {
	local dir
	if has micromamba; then
		dir=$(conda "$1-$2" "$1=$2") || exit
		ln -sf "$dir/$(program_of "$3")" "$tools/bin/"
	else
		go_tool "$3" "v$2"
	fi
}

# kube_assets VERSION prints a folder with kube-apiserver, etcd and kubectl.
kube_assets() {
	if has micromamba; then
		conda "kubernetes-$1" "kubernetes-server=$1" "kubernetes-client=$1" "etcd=$ETCD"
	else
		go_tool sigs.k8s.io/controller-runtime/tools/setup-envtest "$SETUP_ENVTEST"
		# Its index does not have every patch release.
		"$tools/bin/setup-envtest" use "${1%.*}.x" --bin-dir "$tools/envtest" -p path
	fi
}

# unpack_debian NAME unpacks a server and the libraries that it lacks into the current
# folder, without installing them, and writes the script ./NAME that runs it.
unpack_debian() {
	local packages program
	packages=$(apt-get install --simulate --no-install-recommends "$1" | awk '$1 == "Inst" {print $2}')
	[ -n "$packages" ] && xargs apt-get download <<<"$packages" || return
	for deb in *.deb; do dpkg -x "$deb" . || return; done
	program=$(find "$PWD/usr" -path "*bin/$1")
	printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$PWD/usr/lib/$(uname -m)-linux-gnu" "$program" >"$1"
	chmod +x "$1" && "./$1" -v
}

# debian_program NAME prints the path of a server from the PATH or from Debian's
# package. It prints nothing if there is neither.
debian_program() {
	local dir=$tools/$1-debian
	if PATH=$PATH:/usr/sbin command -v "$1"; then
		:
	elif [ -x "$dir/$1" ] || (has apt-get && mkdir -p "$dir" && cd "$dir" && unpack_debian "$1") >&2; then
		echo "$dir/$1"
	else
		rm -rf "$dir"
		echo "cannot install $1, so its tests will be skipped; install it yourself" >&2
	fi
}

# conda_program NAME VERSION prints the path of a server from conda-forge, or else as debian_program does.
conda_program() {
	local dir
	if has micromamba; then
		dir=$(conda "$1-$2" "$1=$2") || exit
		echo "$dir/$1"
	else
		debian_program "$1"
	fi
}

# server VARIABLE COMMAND... prints a line that exports VARIABLE: its value if it is set, or else what COMMAND prints.
server() {
	local variable=$1 path=${!1:-}
	shift
	[ -n "$path" ] || path=$("$@")
	printf 'export %s=%q\n' "$variable" "$path"
}

for tool in "$@"; do
	case $tool in
	servers)
		{
			server KUBEBUILDER_ASSETS kube_assets "$KUBERNETES"
			server DIALFENCE_OLDEST_KUBE_ASSETS kube_assets "$OLDEST_KUBERNETES"
			server DIALFENCE_NGINX conda_program nginx "$NGINX"
			server DIALFENCE_DEBIAN_NGINX debian_program nginx
			server DIALFENCE_TRAEFIK conda_program traefik "$TRAEFIK"
			server DIALFENCE_CADDY conda_program caddy "$CADDY"
			server DIALFENCE_REDIS conda_program redis-server "$REDIS"
			server DIALFENCE_HAPROXY debian_program haproxy
		} >"$tools/servers.env"
		;;
	controller-gen) go_tool sigs.k8s.io/controller-tools/cmd/controller-gen "$CONTROLLER_GEN" ;;
	apidiff) go_tool golang.org/x/exp/cmd/apidiff "$APIDIFF" ;;
	govulncheck) go_tool golang.org/x/vuln/cmd/govulncheck "$GOVULNCHECK" ;;
	golangci-lint) conda_tool golangci-lint "$GOLANGCI_LINT" github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
	actionlint) conda_tool actionlint "$ACTIONLINT" github.com/rhysd/actionlint/cmd/actionlint ;;
	goreleaser) conda_tool goreleaser "$GORELEASER" github.com/goreleaser/goreleaser/v2 ;;
	helm) conda_tool kubernetes-helm "$HELM" helm.sh/helm/v4/cmd/helm ;;
	cosign) conda_tool cosign "$COSIGN" github.com/sigstore/cosign/v3/cmd/cosign ;;
	*)
		echo ".ci/setup.sh: unknown tool $tool" >&2
		exit 2
		;;
	esac
done
