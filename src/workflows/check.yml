# Checks the catalog offline, and tells reviewers what a pull request lets agents do.
# Give this workflow no key: a pull request can move an endpoint and bring its own review.
name: @NAME@

on: [pull_request, merge_group, push]

permissions:
  contents: read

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
  check:
    if: github.event_name != 'push' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
@INSTALL@
      - uses: actions/checkout@v7
        id: checkout
        with:
          # A pull request is checked out as a merge, whose first parent is the base branch.
          fetch-depth: 2
          persist-credentials: false
      - name: Check
        run: catalog -C "$CATALOG_FOLDER" check --format github
      - name: Summarise what agents can newly do
        if: ${{ !cancelled() && github.event_name == 'pull_request' && steps.checkout.outcome == 'success' }}
        run: catalog -C "$CATALOG_FOLDER" diff 'HEAD^1' --format markdown >> "$GITHUB_STEP_SUMMARY"
