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

  # The test suite needs POSIX, so what runs on every system is the product itself.
  install:
    name: Install on ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.15"]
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
