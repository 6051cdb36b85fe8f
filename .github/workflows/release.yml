name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  checks:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: checks
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/setup
      - name: Name the version and the registry
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}"
          } >>"$GITHUB_ENV"
      - run: make dist
      - name: Push the images and charts
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          go run ./tools/release/cmd/shoal-push "$REGISTRY" dist/images/*.tar
          helm=$(go run ./tools/devcluster/cmd/program-path helm)
          for chart in dist/charts/*.tgz; do
            "$helm" push "$chart" "oci://$REGISTRY/charts"
          done
      - name: Publish the files
        # A release has no folders. So the whole of dist/ is one file, and the plugin is also there by itself.
        run: |
          mkdir assets
          tar -cf "assets/shoal-$VERSION.tar" --transform "s|^dist|shoal-$VERSION|" dist
          cp dist/tools/* dist/images.txt assets/
          (cd assets && sha256sum -- * >../SHA256SUMS)
          flags=(--verify-tag --generate-notes)
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" assets/* SHA256SUMS
