name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        include:
          # The container has an older C library than the runner, so the binary runs on more systems.
          - { runner: ubuntu-24.04, container: "rust:1.95-bookworm", platform: x86_64-linux }
          - { runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm", platform: aarch64-linux }
          - { runner: macos-15-intel, platform: x86_64-macos }
          - { runner: macos-15, platform: aarch64-macos }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      PLATFORM: ${{ matrix.platform }}
      # maturin would set this by itself, and everything would then be compiled again.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v4
      - if: matrix.container
        run: apt-get update && apt-get install -y --no-install-recommends pipx python3-venv
      - run: rustup toolchain install stable --profile minimal
      - run: cargo build --locked --release --all-features
      - run: pipx run maturin build --locked --release --manifest-path python/Cargo.toml --out dist
      - name: Pack the binary
        run: |
          mkdir packed
          cp target/release/klogq README.md LICENSE packed/
          packed/klogq man >packed/klogq.1
          for shell in bash zsh fish; do packed/klogq completions "$shell" >"packed/klogq.$shell"; done
          tar -czf "dist/klogq-$GITHUB_REF_NAME-$PLATFORM.tar.gz" -C packed .
      - name: Try the binary and the wheel
        run: |
          python3 -m venv fresh
          fresh/bin/pip install dist/*.whl
          for klogq in packed/klogq fresh/bin/klogq; do
              "$klogq" report fixtures/incidents/apf-flood-1.32 | grep request-flood
          done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist
  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Write the krew manifest
        run: deploy/krew-manifest "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" dist/*.tar.gz >dist/klogq.yaml
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
