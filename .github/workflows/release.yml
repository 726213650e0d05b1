name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  # The tests and govulncheck.
  check:
    uses: ./.github/workflows/ci.yml

  release:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write # the release, and dialfence-vet's tag
      packages: write # the image and the chart
      id-token: write # signing without a key
    defaults:
      run:
        shell: bash # with pipefail
    env:
      VERSION: ${{ github.ref_name }}
      IMAGE: ghcr.io/dialfence/dialfence
      CHARTS: ghcr.io/dialfence/charts
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
          post-cleanup: none

      - name: Build
        run: |
          make release
          .ci/setup.sh cosign
          echo "$PWD/.tools/bin" >>"$GITHUB_PATH"

      - name: Sign the checksums
        run: cosign sign-blob --yes --bundle dist/checksums.txt.sigstore.json dist/checksums.txt

      # skopeo and helm read the login that cosign stores.
      - name: Push and sign the image and the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          cosign login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          skopeo copy --all --digestfile dist/image.digest oci-archive:dist/image.tar "docker://$IMAGE:$VERSION"
          cosign sign --yes "$IMAGE@$(cat dist/image.digest)"
          digest=$(helm push dist/dialfence-proxy-*.tgz "oci://$CHARTS" 2>&1 | tee /dev/stderr | sed -n 's/^Digest: //p')
          cosign sign --yes "$CHARTS/dialfence-proxy@$digest"

      - name: Publish the binaries
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --generate-notes)
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$VERSION" "${flags[@]}" dist/*.tar.gz dist/checksums.txt*

      - name: Tag dialfence-vet's module, for go install
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh api "repos/$GITHUB_REPOSITORY/git/refs" -f "ref=refs/tags/cmd/dialfence-vet/$VERSION" -f "sha=$(git rev-parse HEAD)"
