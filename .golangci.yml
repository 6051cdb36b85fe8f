version: "2"

run:
  build-tags: [kind]
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # The first asks for require where a test does better to go on; the second objects to exact values of gauges.
      disable: [require-error, float-compare]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Names in commands and internal packages may explain themselves; libraries document theirs.
      - path: (^|/)(internal|cmd|e2e)/
        linters: [revive]
        text: "^exported: exported"
      - path: _test\.go$
        linters: [unparam]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [shoal.dev]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
