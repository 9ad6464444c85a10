      # Before the checkout, so that no file of the repository has a say in what is installed.
      - name: Download the pinned binary
        id: pinned
        if: env.CATALOG_BINARY_URL != '' || env.CATALOG_BINARY_SHA256 != ''
        run: |
          if [[ -z $CATALOG_BINARY_URL || ! $CATALOG_BINARY_SHA256 =~ ^[0-9a-fA-F]{64}$ ]]; then
            echo "::error title=The binary is not pinned::Set both repository variables, CATALOG_BINARY_URL and CATALOG_BINARY_SHA256, as the notes of the release give them."
            exit 1
          fi
          mkdir -p "$RUNNER_TEMP/catalog/bin"
          download=$RUNNER_TEMP/catalog/download
          curl --fail --silent --show-error --location --retry 3 --output "$download" --url "$CATALOG_BINARY_URL"
          if ! sha256sum --check --status <<< "$CATALOG_BINARY_SHA256  $download"; then
            echo "::error title=The binary is not the pinned one::The file at CATALOG_BINARY_URL does not have the checksum CATALOG_BINARY_SHA256, so it was not installed."
            exit 1
          fi
          install "$download" "$RUNNER_TEMP/catalog/bin/catalog"
          echo "$RUNNER_TEMP/catalog/bin" >> "$GITHUB_PATH"
      - name: Find the source of catalog
        id: source
        if: steps.pinned.outcome == 'skipped'
        run: |
          if [ -z "$CATALOG_GIT_URL" ]; then
            echo "::error title=CATALOG_GIT_URL is not set::Set the repository variable CATALOG_GIT_URL to the git URL of the catalog toolchain, under Settings, Secrets and variables, Actions, Variables. To use a released binary instead, set CATALOG_BINARY_URL and CATALOG_BINARY_SHA256."
            exit 1
          fi
          commit=${CATALOG_GIT_COMMIT:-$(git ls-remote -- "$CATALOG_GIT_URL" HEAD | head -n 1 | cut -f 1)}
          if [[ ! $commit =~ ^[0-9a-f]{40}$ ]]; then
            echo "::error title=No commit to install::Set the repository variable CATALOG_GIT_COMMIT to a whole commit hash."
            exit 1
          fi
          echo "commit=$commit" >> "$GITHUB_OUTPUT"
          echo "$RUNNER_TEMP/catalog/bin" >> "$GITHUB_PATH"
      - name: Restore the binary
        id: restored
        if: steps.pinned.outcome == 'skipped'
        uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/catalog
          key: catalog-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.commit }}
      - name: Build the binary
        if: steps.pinned.outcome == 'skipped' && steps.restored.outputs.cache-hit != 'true'
        env:
          COMMIT: ${{ steps.source.outputs.commit }}
        run: |
          rustup toolchain install @RUST@ --profile minimal
          cargo +@RUST@ install --locked --root "$RUNNER_TEMP/catalog" --git "$CATALOG_GIT_URL" --rev "$COMMIT" catalog
      - name: Keep the binary, even if a later step fails
        if: steps.pinned.outcome == 'skipped' && steps.restored.outputs.cache-hit != 'true'
        uses: actions/cache/save@v6
        with:
          path: ${{ runner.temp }}/catalog
          key: ${{ steps.restored.outputs.cache-primary-key }}
