# Pushing a tag such as v0.2.0 tests that commit, and releases its binaries with their checksums.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml

  # It uses no cache, so that a binary comes from the tagged sources alone.
  build:
    needs: test
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc, ending: .exe }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      ENDING: ${{ matrix.ending }}
      # A Windows machine may lack the Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Build
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --target "$TARGET"
          cargo "+$rust" build --locked --release --target "$TARGET"
          mkdir dist
          cp "target/$TARGET/release/catalog$ENDING" "dist/catalog-$TARGET$ENDING"
      - name: Check that the binary runs, and has the tag's version
        run: |
          "dist/catalog-$TARGET$ENDING" check
          test "$("dist/catalog-$TARGET$ENDING" --version)" = "catalog ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v7
        with:
          name: catalog-${{ matrix.target }}
          path: dist
          if-no-files-found: error

  # The only job that can write. It runs none of the project's code.
  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: catalog-*
          merge-multiple: true
      - name: Publish the binaries with their checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum catalog-* > SHA256SUMS
          linux=catalog-x86_64-unknown-linux-gnu
          cat > notes.md << END
          To use this release in the workflows of \`catalog init --ci github\`, set two repository variables:

          - \`CATALOG_BINARY_URL\`: \`$GITHUB_SERVER_URL/$GH_REPO/releases/download/$GITHUB_REF_NAME/$linux\`
          - \`CATALOG_BINARY_SHA256\`: \`$(sha256sum "$linux" | cut -d ' ' -f 1)\`
          END
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md catalog-* SHA256SUMS
