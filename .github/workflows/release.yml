name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel, windows-2025]
        # A Linux binary needs the glibc that it was built on, and this image's is older than the runners'.
        include:
          - {runner: ubuntu-24.04, container: "rust:1-bookworm"}
          - {runner: ubuntu-24.04-arm, container: "rust:1-bookworm"}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - run: git config --global core.autocrlf false && git config --global core.symlinks true
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: matrix.container
        run: |
          apt-get update && apt-get install --yes --no-install-recommends npm pipx
          echo "$HOME/.local/bin" >>"$GITHUB_PATH"
      - run: rustup update stable --no-self-update && rustup default stable
      - run: pipx install maturin && pipx install uv
      - run: .release/build
      - run: .release/try
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$(target/release/skillpkg --version)" = "skillpkg ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.runner }}
          path: target/dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: write
    steps:
      # One after the other, since every platform makes the npm launcher under one name.
      - run: |
          mkdir dist
          gh run download "$GITHUB_RUN_ID" --dir built
          for folder in built/*; do cp "$folder"/* dist; done
          cd dist
          rm SHA256SUMS
          sha256sum -- * >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
