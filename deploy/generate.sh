#!/usr/bin/env bash
# Writes the manifests in deploy/proxy from the chart, with a mark on each value that a user must change.
set -euo pipefail
cd "$(dirname "$0")"

chart=$(mktemp -d)
trap 'rm -rf "$chart"' EXIT
cp -R chart/. "$chart"
echo '{{ include "dialfence.operatorPatch" . }}' >"$chart/templates/operator-patch.yaml"

# render NAME [SED-FLAG...] leaves the namespace to kustomization.yaml.
render() {
	helm template dialfence-proxy "$chart" --show-only "templates/$1.yaml" --kube-version 1.34.0 --set-file policy=proxy/policy.yaml \
		--set 'image=dialfence,existingSecret=dialfence-proxy,apiServer.cidrs={192.0.2.1/32},apiServer.port=6443' \
		--set 'operator.selector.app\.kubernetes\.io/name=my-operator' |
		sed -e '/^---$/d; /^$/d; /^  namespace: /d' -e 's|^# Source: [^/]*/.*|# make generate writes this file from deploy/chart.|' "${@:2}" >"proxy/$1.yaml"
}

for name in deployment service disruption-budget operator-patch; do
	render "$name"
done
render network-policy-proxy -e 's/: my-operator$/& # kustomization.yaml copies this from network-policy-operator.yaml/'
render network-policy-operator -e "s/: my-operator$/& # EDIT: labels that only the operator's pods have/" \
	-e '/192.0.2.1/s/$/ # EDIT: every address from: kubectl get endpointslice kubernetes -n default/' \
	-e '/port: 6443/s/$/ # EDIT: their port/'
