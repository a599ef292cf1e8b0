# The targets of .ci/run, less the tests that read the corpus, which is not in this repository.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: golang:1.26-bookworm
      # The tests' libvirtd makes its own mount, PID and network namespaces. The init
      # process reaps the orphans of scripts that the tests kill.
      options: --privileged --init
    env:
      VMTOPO_NO_SKIP: except-corpus
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the version comes from git's history
          persist-credentials: false
      - name: Trust the checkout, which belongs to the runner's user
        run: git config --global --add safe.directory '*'
      - run: scripts/test-deps.sh
      - run: make -k build lint test test-race test-install
