name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26.8" # the generated list of time zones follows the release
          cache: false
      # As root, for the test that builds network namespaces.
      - run: |
          sudo chown -R root .
          sudo env "PATH=$PATH:/usr/sbin:/sbin" bash .ci/run
