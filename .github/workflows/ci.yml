name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version: "1.26.8" # the generated list of time zones follows the release
          cache: false
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
          post-cleanup: none
      - run: .ci/conformance.sh "$RUNNER_TEMP/conformance"
      # As root, for the tests that build network namespaces and run images.
      - run: |
          sudo chown -R root .
          sudo env "PATH=$PATH:/usr/sbin:/sbin" "DIALFENCE_CONFORMANCE=$RUNNER_TEMP/conformance" bash .ci/run

  govulncheck:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version: "1.26" # the newest patch, which a release is built with too
          check-latest: true
          cache: false
      - run: make vulncheck
