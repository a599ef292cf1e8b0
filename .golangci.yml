version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - forbidigo
    - funlen
    - gocognit
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      # A failed write to a terminal or a buffer has nowhere to be reported.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print.*|print|println)$
          msg: write to the writer that the caller passed in
    funlen:
      lines: 80
      statements: 55
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - path: example_test\.go
        linters: [forbidigo]
      # Tables of cases are long by nature.
      - path: _test\.go
        linters: [funlen]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
