name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  checks:
    uses: ./.github/workflows/ci.yml

  stack:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: The tag is the version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target aarch64-unknown-linux-gnu
      - run: make dist-stack ARCHITECTURES="x86_64 arm64"
      - uses: actions/upload-artifact@v4
        with:
          name: stack
          path: dist/stack
          if-no-files-found: error

  archive:
    needs: stack
    strategy:
      matrix:
        # Older Linux images, so that the binaries ask for an old C library.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: stack
          path: dist/stack
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make dist STACK=dist/stack
      - uses: actions/upload-artifact@v4
        with:
          name: admitctl-${{ matrix.runner }}
          path: dist/*.tar.gz
          if-no-files-found: error

  image:
    needs: [checks, stack]
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
      - run: docker build --push --tag "ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCHITECTURE" .

  release:
    needs: [archive, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          pattern: admitctl-*
          merge-multiple: true
          path: dist
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
      - name: Push one image for both processors, and name it in the chart
        run: |
          export REPOSITORY="ghcr.io/${GITHUB_REPOSITORY,,}"
          version="${GITHUB_REF_NAME#v}"
          docker buildx imagetools create --tag "$REPOSITORY:$version" "$REPOSITORY:$version"-{amd64,arm64}
          yq --inplace '.image.repository = strenv(REPOSITORY)' infra/chart/values.yaml
          helm package infra/chart --version "$version" --app-version "$version" --destination dist
      - run: sha256sum -- *.tar.gz *.tgz > SHA256SUMS
        working-directory: dist
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
