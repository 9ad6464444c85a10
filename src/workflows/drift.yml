# Holds the live servers against the reviews. Drift fails the run; an outage only warns.
name: @NAME@-drift

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  CATALOG_FOLDER: "@FOLDER@"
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
    # Keep keys in this environment, and limit it to the default branch. A repository secret is
    # open to any branch that edits a workflow.
    environment: catalog-drift
    steps:
@INSTALL@
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Observe the servers
        # A method's tools are listed with its own key, named CATALOG_TOKEN_<SLUG>__<METHOD>:
        # env:
        #   CATALOG_TOKEN_NOTES__MCP_API_KEY: ${{ secrets.NOTES_KEY }}
        run: |
          status=0
          catalog -C "$CATALOG_FOLDER" check --online --format github || status=$?
          case $status in
            0) level=notice verdict="No drift in what could be observed." ;;
            1) level=error verdict="Drift: the check found errors. Run catalog refresh, then catalog review." ;;
            3) level=warning verdict="Outage: some servers could not be reached, and the rest show no drift." status=0 ;;
            *) level=error verdict="The check could not run, so nothing is known about drift." ;;
          esac
          echo "::$level::$verdict"
          echo "$verdict" >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
