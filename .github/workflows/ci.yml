name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # The tests need Debian's nginx, Prometheus and Chromium, and to make network namespaces.
    container:
      image: python:3.11-bookworm
      options: --init --privileged
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          path: informers
      # .ci/run fails on any skip, so it needs the outside test files: see CONTRIBUTING.md.
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.TEST_DATA_REPOSITORY }}
          path: shared/data
      - run: bash informers/.ci/run
