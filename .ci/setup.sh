#!/usr/bin/env bash
# Installs pinned tools into .tools/, and does nothing for those already there.
#
#   .ci/setup.sh servers          kube-apiserver, etcd, kubectl and nginx; writes .tools/servers.env
#   .ci/setup.sh controller-gen   and likewise golangci-lint and apidiff, into .tools/bin
set -euo pipefail

KUBERNETES=1.34.3
ETCD=3.4.16
NGINX=1.31.1
SETUP_ENVTEST=v0.25.3
CONTROLLER_GEN=v0.23.0
GOLANGCI_LINT=2.12.2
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

# go_tool PACKAGE VERSION links the program into .tools/bin.
go_tool() {
	local name=${1##*/}
	local dir=$tools/$name-$2
	if [ ! -x "$dir/$name" ]; then
		echo "installing $name $2" >&2
		GOBIN=$dir go install "$1@$2" || exit
	fi
	ln -sf "$dir/$name" "$tools/bin/$name"
}

kube_assets() {
	if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
		echo "$KUBEBUILDER_ASSETS"
	elif has micromamba; then
		conda "kubernetes-$KUBERNETES" "kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES" "etcd=$ETCD"
	else
		go_tool sigs.k8s.io/controller-runtime/tools/setup-envtest "$SETUP_ENVTEST"
		# Its index does not have every patch release.
		"$tools/bin/setup-envtest" use "${KUBERNETES%.*}.x" --bin-dir "$tools/envtest" -p path
	fi
}

nginx_program() {
	local dir=$tools/nginx-deb
	if [ -n "${DIALFENCE_NGINX:-}" ]; then
		echo "$DIALFENCE_NGINX"
	elif has micromamba; then
		dir=$(conda "nginx-$NGINX" "nginx=$NGINX") || exit
		echo "$dir/nginx"
	elif PATH=$PATH:/usr/sbin command -v nginx; then
		:
	elif [ -x "$dir/usr/sbin/nginx" ] || (has apt-get && mkdir -p "$dir" && cd "$dir" && apt-get download nginx && dpkg -x nginx_*.deb . && test -x usr/sbin/nginx) >&2; then
		echo "$dir/usr/sbin/nginx"
	else
		echo "cannot install nginx, so its tests will be skipped; install nginx or micromamba" >&2
	fi
}

for tool in "$@"; do
	case $tool in
	servers)
		assets=$(kube_assets)
		nginx=$(nginx_program)
		printf "export KUBEBUILDER_ASSETS=%q DIALFENCE_NGINX=%q\n" "$assets" "$nginx" >"$tools/servers.env"
		;;
	controller-gen) go_tool sigs.k8s.io/controller-tools/cmd/controller-gen "$CONTROLLER_GEN" ;;
	apidiff) go_tool golang.org/x/exp/cmd/apidiff "$APIDIFF" ;;
	golangci-lint)
		if has micromamba; then
			dir=$(conda "golangci-lint-$GOLANGCI_LINT" "golangci-lint=$GOLANGCI_LINT")
			ln -sf "$dir/golangci-lint" "$tools/bin/golangci-lint"
		else
			go_tool github.com/golangci/golangci-lint/v2/cmd/golangci-lint "v$GOLANGCI_LINT"
		fi
		;;
	*)
		echo ".ci/setup.sh: unknown tool $tool" >&2
		exit 2
		;;
	esac
done
