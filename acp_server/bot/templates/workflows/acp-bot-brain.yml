# Keep this file's name: `bot metrics` finds the last run's history by it.
name: acp-bot Brain

on:
  schedule:
    - cron: "23 4 * * *"
  issue_comment:
    types: [created]
  workflow_dispatch:
    inputs:
      issue:
        description: The number of an issue or pull request to work on
        type: string
      comment:
        description: The id of a maintainer's comment to answer
        type: string
      clear_memory:
        description: Start without the lessons of earlier runs
        type: boolean
        default: false
      enable_prs:
        description: Allow a pull request
        type: boolean
        default: false

permissions: {}

# Runs take turns, since each builds on the last one's lessons. A new run displaces one that is
# waiting, so a comment that will be ignored gets a group of its own.
concurrency:
  group: >-
    acp-bot-brain-${{ (github.event_name != 'issue_comment' || (
    contains(github.event.comment.body, '@acp-bot') &&
    github.event.comment.user.type != 'Bot' &&
    contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association)
    )) && 'queue' || github.run_id }}

jobs:
  brain:
    if: >-
      vars.ACP_BOT_PACKAGE != '' && (github.event_name != 'issue_comment' || (
      contains(github.event.comment.body, '@acp-bot') &&
      github.event.comment.user.type != 'Bot' &&
      contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association)
      ))
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      actions: read
      contents: read
      issues: read
      pull-requests: read
    outputs:
      approved: ${{ steps.brain.outputs.approved }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # for metrics of your own that read git's history
          persist-credentials: false
      - name: Install acp-server
        env:
          PACKAGE: ${{ vars.ACP_BOT_PACKAGE }}
        run: pipx install "$PACKAGE"
      - name: Install the sandbox in which the Brain tests its change
        continue-on-error: true # without it, the Brain has no shell
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # Install what your tests need here, as with `uv sync` or `npm ci`: the Brain's commands have no network.
      - name: Measure
        id: measure
        env:
          GH_TOKEN: ${{ github.token }}
        run: acp-server bot metrics
      - name: Reason and critique
        id: brain
        env:
          GH_TOKEN: ${{ github.token }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          ISSUE: ${{ github.event.issue.number || inputs.issue }}
          COMMENT: ${{ github.event.comment.id || inputs.comment }}
          CLEAR_MEMORY: ${{ inputs.clear_memory }}
          ENABLE_PRS: ${{ inputs.enable_prs || (github.event_name != 'workflow_dispatch' && vars.ACP_BOT_ENABLE_PRS == 'true') }}
        run: |
          flags=(--out "$RUNNER_TEMP/brain-result")
          if [ -n "$ISSUE" ]; then flags+=("--issue=$ISSUE"); fi
          if [ -n "$COMMENT" ]; then flags+=("--comment=$COMMENT"); fi
          if [ "$CLEAR_MEMORY" = true ]; then flags+=(--clear-memory); fi
          if [ "$ENABLE_PRS" = true ]; then flags+=(--enable-prs); fi
          acp-server bot brain "${flags[@]}"
      - name: Keep the history and the lessons
        # After failed reasoning too, but never without the earlier history, which this replaces.
        if: ${{ !cancelled() && steps.measure.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: brain-data
          path: |
            .acp-bot/history/
            .acp-bot/lessons-learned.md
          include-hidden-files: true
          overwrite: true
      - name: Hand over the result
        if: steps.brain.outputs.approved != ''
        uses: actions/upload-artifact@v4
        with:
          name: brain-result
          path: ${{ runner.temp }}/brain-result
          retention-days: 7
          overwrite: true

  # The only job that can write. It runs no model, and none of the patch's code.
  publish:
    needs: brain
    if: needs.brain.outputs.approved != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions: {}
    steps:
      - name: Install acp-server
        env:
          PACKAGE: ${{ vars.ACP_BOT_PACKAGE }}
        run: pipx install "$PACKAGE"
      - uses: actions/download-artifact@v5
        with:
          name: brain-result
          path: ${{ runner.temp }}/brain-result
      - uses: actions/create-github-app-token@v2
        id: app
        with:
          app-id: ${{ secrets.ACP_BOT_APP_ID }}
          private-key: ${{ secrets.ACP_BOT_PRIVATE_KEY }}
          permission-contents: write
          permission-issues: write
          permission-pull-requests: write
      - name: Publish
        env:
          GH_TOKEN: ${{ steps.app.outputs.token }}
          APPROVED: ${{ needs.brain.outputs.approved }}
        run: acp-server bot publish --from "$RUNNER_TEMP/brain-result" --approved "$APPROVED"
