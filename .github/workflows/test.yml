name: Test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          # tests/released runs earlier releases, which it takes from the history.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements-dev.txt
      # Windows has no make, so these are the Makefile's steps.
      - name: Install
        run: |
          pip install --requirement requirements-dev.txt
          pip install --no-deps --no-build-isolation --editable .
      - name: Check
        run: |
          ruff check
          ruff format --check
          mypy
          lint-imports
      - name: Run the quick tests
        run: pytest -q -n auto --dist worksteal -m quick
      - name: Run the other tests
        run: pytest -q -n auto --dist worksteal -m "not quick"

  wheel:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build the wheel
        run: |
          pip install --constraint requirements-dev.txt build hatchling
          python -m build --wheel --no-isolation
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl
