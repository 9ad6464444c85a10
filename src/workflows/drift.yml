# Holds the live servers against the reviews. Drift fails the run, and arrives as a pull request.
name: @NAME@-drift

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

# An issuer may honour each refresh token once, so runs take turns and none is cut short.
concurrency:
  group: @NAME@-drift
  cancel-in-progress: false

env:
  CATALOG_FOLDER: "@FOLDER@"
  CATALOG_ALLOW_HOST: ${{ vars.CATALOG_ALLOW_HOST }}
  CATALOG_BINARY_URL: ${{ vars.CATALOG_BINARY_URL }}
  CATALOG_BINARY_SHA256: ${{ vars.CATALOG_BINARY_SHA256 }}
  CATALOG_GIT_URL: ${{ vars.CATALOG_GIT_URL }}
  CATALOG_GIT_COMMIT: ${{ vars.CATALOG_GIT_COMMIT }}

defaults:
  run:
    shell: bash

jobs:
  drift:
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # Keep keys in this environment, and limit it to the default branch. A repository secret is open
    # to any branch that edits a workflow.
    environment: catalog-drift
    env:
      CATALOG_SERVERS: remote
    steps:
@INSTALL@
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Restore the last-seen dates and the encrypted tokens
        uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/catalog-state
          key: state/@NAME@/remote/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: state/@NAME@/remote/
      - name: Observe the servers
        env:
          CATALOG_STATE_KEY: ${{ secrets.CATALOG_STATE_KEY }}
          # Add a line for each method whose tools need a key or a sign-in:
          # CATALOG_TOKEN_NOTES__MCP_OAUTH: ${{ secrets.CATALOG_TOKEN_NOTES__MCP_OAUTH }}
@OBSERVE@
      - name: Keep the state, since a token may have been replaced
        if: always()
        uses: actions/cache/save@v6
        with:
          path: ${{ runner.temp }}/catalog-state
          key: state/@NAME@/remote/${{ github.run_id }}-${{ github.run_attempt }}

  # A local server is somebody else's code. So it runs apart from the remote servers' keys, and
  # cannot write to the cache from which their job restores.
  drift-local:
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 45
    cache-mode: read
    environment: catalog-drift-local
    env:
      CATALOG_SERVERS: local
    steps:
@INSTALL@
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Restore the last-seen dates
        uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/catalog-state
          key: state/@NAME@/local/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: state/@NAME@/local/
      - name: Install uv, for servers that run through uvx
        run: |
          if grep -qsrE '"uvx?"' "$CATALOG_FOLDER/providers"; then pipx install uv; fi
      - name: Observe the servers
        env:
          # Add a line for each method whose tools need a key:
          # CATALOG_TOKEN_FILES__LOCAL: ${{ secrets.CATALOG_TOKEN_FILES__LOCAL }}
@OBSERVE@
      - name: Hand on the last-seen dates
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: dates-local
          path: ${{ runner.temp }}/catalog-state/last-seen.json
          if-no-files-found: ignore
          overwrite: true
          retention-days: 1

  # Set the repository variable CATALOG_OFFER_UPGRADES to true for this. It runs code that nobody
  # has reviewed, so it has no key, and cannot write to the cache either.
  upgrade:
    cache-mode: read
    if: vars.CATALOG_OFFER_UPGRADES == 'true' && (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch)
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
@INSTALL@
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: List the tools of each newer release
        run: |
          cd "$CATALOG_FOLDER"
          if grep -qsrE '"uvx?"' providers; then pipx install uv; fi
          catalog upgrade --all --allow-command || echo "::warning::Some upgrades could not be tried."
          mkdir -p "$RUNNER_TEMP/upgraded"
          git ls-files -z --modified --others -- 'ledger/*.tools.json' |
            xargs -0 -r cp --parents -t "$RUNNER_TEMP/upgraded"
      - name: Hand on their tools
        uses: actions/upload-artifact@v7
        with:
          name: upgraded-tools
          path: ${{ runner.temp }}/upgraded
          if-no-files-found: ignore
          overwrite: true
          retention-days: 1

  # The only job that can write to the repository. It has no provider's key, and runs no
  # provider's command.
  propose:
    needs: [drift, drift-local, upgrade]
    if: ${{ !cancelled() && needs.drift.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write
      pull-requests: write
    steps:
@INSTALL@
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v8
        with:
          pattern: dates-*
          merge-multiple: true
          path: ${{ runner.temp }}/catalog-state
      - name: Keep the last-seen dates of the local servers
        uses: actions/cache/save@v6
        with:
          path: ${{ runner.temp }}/catalog-state
          key: state/@NAME@/local/${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/download-artifact@v8
        with:
          pattern: seen-*
          merge-multiple: true
          path: ${{ runner.temp }}/seen
      - name: Open, update or close a pull request for each provider
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH_PREFIX: @NAME@-drift/
        run: |
@PROPOSE@
      - uses: actions/download-artifact@v8
        if: ${{ !cancelled() && needs.upgrade.result == 'success' }}
        with:
          pattern: upgraded-*
          merge-multiple: true
          path: ${{ runner.temp }}/upgraded
      - name: Open, update or close a pull request for each upgrade
        if: ${{ !cancelled() && needs.upgrade.result == 'success' }}
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH_PREFIX: @NAME@-upgrade/
          OFFER: upgrade
        run: |
          if grep -qsrE '"uvx?"' "$CATALOG_FOLDER/providers"; then pipx install uv; fi
@PROPOSE@
