name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Python ${{ matrix.python }}, ${{ matrix.torch }} torch
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", torch: newest}
          - {python: "3.12", torch: oldest}
    env:
      PIP_NO_CACHE_DIR: "1"
    steps:
      # The kernel tests need Triton, which comes only with torch's CUDA build: 3 GB to fetch and 6 GB unpacked.
      - name: Make room for torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Hold torch back
        if: matrix.torch == 'oldest'
        run: echo "PIP_CONSTRAINT=$PWD/.ci/oldest.txt" >> "$GITHUB_ENV"
      - run: .ci/run
