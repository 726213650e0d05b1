#!/usr/bin/env bash
# .ci/conformance.sh DIR downloads the outside test data into DIR, for DIALFENCE_CONFORMANCE.
# The files belong to their authors, under the licenses of their repositories.
set -euo pipefail
dir=${1:?name a folder for the data}

# from REPOSITORY REVISION FOLDER names the source of the files that follow.
from() { source=https://raw.githubusercontent.com/$1/$2/$3; }

# get FILE [NAME-AT-THE-SOURCE]
get() { curl --fail --silent --show-error --retry 3 --create-dirs --output "$dir/$1" "$source/${2:-${1##*/}}"; }

# IANA's special-purpose address registries.
from letsencrypt/boulder 2d00c8e27919fe945e53b2cf857838e68a1da111 iana/data
get iana-ipv4-special-registry.csv iana-ipv4-special-registry-1.csv
get iana-ipv6-special-registry.csv iana-ipv6-special-registry-1.csv

# The URL cases of web-platform-tests.
from ada-url/ada 308110b26b32d12db492d460a41e57932366269d tests/wpt
get urltestdata.json
get toascii.json

# The verification set of Vallado, Crawford, Hujsak and Kelso (AIAA 2006-6753).
from brandon-rhodes/python-sgp4 20a13b4022fce80b40084ab0001fa5453d6e85e6 sgp4
get sgp4/SGP4-VER.TLE
get sgp4/tcppver.out

from fluxcd/notification-controller 2e46958a67f3af0e3e755a4fcaf7397d5803725e config/crd/bases
get crds/notification.toolkit.fluxcd.io_providers.yaml
from fluxcd/source-controller 39b711b111fa906c3db0a424e252a5d12e48646d config/crd/bases
get crds/source.toolkit.fluxcd.io_buckets.yaml
get crds/source.toolkit.fluxcd.io_gitrepositories.yaml
get crds/source.toolkit.fluxcd.io_ocirepositories.yaml
from kedacore/keda 8b4f083ca8c8c2baf8477e322bd4d16ac4dfa09a config/crd/bases
get crds/keda.sh_scaledobjects.yaml
from cilium/cilium v1.20.5 pkg/k8s/apis/cilium.io/client/crds/v2
get crds/cilium.io_ciliumnetworkpolicies.yaml ciliumnetworkpolicies.yaml

# These two have no public origin, so their tests are skipped, with these reasons.
echo -n "this recording of an OCUDU server's replies is not published" >"$dir/ocudu-frames.jsonl.unavailable"
echo -n "this edited selection from four operators' manuals and CRDs is not published" >"$dir/operators.unavailable"
