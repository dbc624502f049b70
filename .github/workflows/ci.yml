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
  checks:
    name: All checks, Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.15"]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: ${{ matrix.python }}
      # For MCP's conformance suite, which .ci/run runs.
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install the sandbox and ripgrep
        # Ubuntu denies bubblewrap its user namespace unless told otherwise.
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap ripgrep
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  # On Linux, .ci/run runs it.
  workday:
    name: Workday on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-latest, require: "git,seatbelt,uv,npm,make,cc,zsh" }
          - { os: windows-latest, require: "git,bash,pwsh,uv,npm" }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - name: Install the tools that the lines use
        run: |
          uv sync --locked --group workday
          npm ci --prefix tests --ignore-scripts --no-audit --no-fund
      - name: Run the lines
        env:
          ACP_TESTS_REQUIRE: ${{ matrix.require }}
        run: uv run --no-sync pytest -m "workday or not workday" tests/workday

  # A dependency's new release can drop a system, with no change here.
  wheels:
    name: Wheels for each system
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - run: uv run --locked pytest -m install -n 0 tests/test_wheels.py

  install:
    name: Install on ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.15"]
        include:
          - { os: macos-15-intel, python: "3.14" }
          - { os: windows-11-arm, python: cpython-3.14-windows-aarch64-none }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: ${{ matrix.python }}
      - name: Install, with every extra
        run: |
          uv tool install '.[a2a,telemetry]'
          uv tool dir --bin >> "$GITHUB_PATH"
      - name: Run a turn, outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          acp-server demo
          acp-server setup zed --write
