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
      - run: bash .ci/run --without-outside-data
