name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal
      - run: cargo build --locked --release --all-features
      - name: Pack
        run: |
          mkdir dist
          cp target/release/klogq README.md LICENSE dist/
          dist/klogq man >dist/klogq.1
          for shell in bash zsh fish; do dist/klogq completions "$shell" >"dist/klogq.$shell"; done
          tar -czf "klogq-$GITHUB_REF_NAME-x86_64-linux.tar.gz" -C dist .
      - name: Write the krew manifest
        run: deploy/krew-manifest "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" ./*.tar.gz >klogq.yaml
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes ./*.tar.gz klogq.yaml
        env:
          GH_TOKEN: ${{ github.token }}
