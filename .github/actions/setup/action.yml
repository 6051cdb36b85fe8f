name: Set up
description: Installs Go, and restores the programs that earlier runs fetched or built
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        check-latest: true
        cache-dependency-path: "**/go.sum"
    # GitHub's Ubuntu runners have conda on PATH, so the programs come from conda-forge unless SHOAL_PROGRAMS says otherwise.
    - uses: actions/cache@v4
      with:
        path: ~/.cache/shoal/programs
        key: programs-${{ runner.arch }}-${{ github.job }}-${{ env.SHOAL_PROGRAMS }}-${{ hashFiles('tools/pinned/*/go.sum', 'shared/testkit/programs/*.go') }}
