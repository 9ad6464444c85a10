      # Before the checkout, so that no file of the repository has a say in the build.
      - name: Find the source of catalog
        id: source
        run: |
          if [ -z "$CATALOG_GIT_URL" ]; then
            echo "::error title=CATALOG_GIT_URL is not set::Set the repository variable CATALOG_GIT_URL to the git URL of the catalog toolchain, under Settings, Secrets and variables, Actions, Variables."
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
        uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/catalog
          key: catalog-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.commit }}
      - name: Build the binary
        if: steps.restored.outputs.cache-hit != 'true'
        env:
          COMMIT: ${{ steps.source.outputs.commit }}
        run: |
          rustup toolchain install @RUST@ --profile minimal
          cargo +@RUST@ install --locked --root "$RUNNER_TEMP/catalog" --git "$CATALOG_GIT_URL" --rev "$COMMIT" catalog
      - name: Keep the binary, even if a later step fails
        if: steps.restored.outputs.cache-hit != 'true'
        uses: actions/cache/save@v6
        with:
          path: ${{ runner.temp }}/catalog
          key: ${{ steps.restored.outputs.cache-primary-key }}
