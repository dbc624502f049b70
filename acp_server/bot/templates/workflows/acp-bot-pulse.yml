name: acp-bot Pulse

on:
  schedule:
    - cron: "7,37 * * * *" # GitHub drops more scheduled runs on the hour
  workflow_dispatch:

permissions: {}

concurrency:
  group: acp-bot-pulse

jobs:
  pulse:
    if: vars.ACP_BOT_PACKAGE != '' # so it rests in a fork, and until it is set up
    runs-on: ubuntu-24.04
    timeout-minutes: 25
    permissions:
      contents: read
      issues: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install acp-server
        env:
          PACKAGE: ${{ vars.ACP_BOT_PACKAGE }}
        run: pipx install "$PACKAGE"
      - name: Run the reflexes
        env:
          GH_TOKEN: ${{ github.token }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
        run: acp-server bot pulse
