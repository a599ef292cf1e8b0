version: "2"
linters:
  default: standard
  enable:
    - depguard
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
    # The import rule, from the bottom up. Each group lists what it may import of ours; tests may import more.
    depguard:
      rules:
        base:
          list-mode: lax
          files: ["${config-path}/internal/base/**", "!$test"]
          deny: &ours
            - pkg: github.com/vmtopo/vmtopo/
              desc: a group imports only the groups below it; see docs/architecture.md
          allow:
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        hostscan:
          list-mode: lax
          files: ["${config-path}/hostscan/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/hostscan
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        runner:
          list-mode: lax
          files: ["${config-path}/internal/runner/**", "${config-path}/cmd/vmtopo-runner/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/internal/runner
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        topo:
          list-mode: lax
          files: ["${config-path}/internal/topo/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/internal/topo
            - github.com/vmtopo/vmtopo/hostscan
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        nccl:
          list-mode: lax
          files: ["${config-path}/internal/nccl/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/internal/nccl
            - github.com/vmtopo/vmtopo/internal/topo
            - github.com/vmtopo/vmtopo/hostscan
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        plan:
          list-mode: lax
          files: ["${config-path}/internal/plan/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/internal/plan
            - github.com/vmtopo/vmtopo/internal/nccl
            - github.com/vmtopo/vmtopo/internal/topo
            - github.com/vmtopo/vmtopo/hostscan
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        libvirt:
          list-mode: lax
          files: ["${config-path}/internal/libvirt/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/internal/libvirt
            - github.com/vmtopo/vmtopo/internal/plan
            - github.com/vmtopo/vmtopo/internal/nccl
            - github.com/vmtopo/vmtopo/internal/topo
            - github.com/vmtopo/vmtopo/hostscan
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        check:
          list-mode: lax
          files: ["${config-path}/internal/check/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/internal/check
            - github.com/vmtopo/vmtopo/internal/plan
            - github.com/vmtopo/vmtopo/internal/nccl
            - github.com/vmtopo/vmtopo/internal/topo
            - github.com/vmtopo/vmtopo/hostscan
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        report:
          list-mode: lax
          files: ["${config-path}/internal/report/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/internal/report
            - github.com/vmtopo/vmtopo/internal/check
            - github.com/vmtopo/vmtopo/internal/plan
            - github.com/vmtopo/vmtopo/internal/nccl
            - github.com/vmtopo/vmtopo/internal/topo
            - github.com/vmtopo/vmtopo/hostscan
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        access:
          list-mode: lax
          files: ["${config-path}/internal/access/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/internal/access
            - github.com/vmtopo/vmtopo/internal/nccl
            - github.com/vmtopo/vmtopo/hostscan
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        generator:
          list-mode: lax
          files: ["${config-path}/generator/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/generator
            - github.com/vmtopo/vmtopo/internal/libvirt
            - github.com/vmtopo/vmtopo/internal/plan
            - github.com/vmtopo/vmtopo/internal/nccl
            - github.com/vmtopo/vmtopo/internal/topo
            - github.com/vmtopo/vmtopo/hostscan
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        app:
          list-mode: lax
          files: ["${config-path}/internal/app/**", "${config-path}/cmd/vmtopo/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/internal/app
            - github.com/vmtopo/vmtopo/internal/access
            - github.com/vmtopo/vmtopo/internal/report
            - github.com/vmtopo/vmtopo/internal/check
            - github.com/vmtopo/vmtopo/internal/libvirt
            - github.com/vmtopo/vmtopo/internal/runner/messages
            - github.com/vmtopo/vmtopo/generator
            - github.com/vmtopo/vmtopo/internal/plan
            - github.com/vmtopo/vmtopo/internal/nccl
            - github.com/vmtopo/vmtopo/internal/topo
            - github.com/vmtopo/vmtopo/hostscan
            - github.com/vmtopo/vmtopo/internal/base
            - github.com/vmtopo/vmtopo/templates
        templates:
          list-mode: lax
          files: ["${config-path}/templates/**", "!$test"]
          deny: *ours
          allow:
            - github.com/vmtopo/vmtopo/templates
        libvirt-libraries:
          list-mode: lax
          files:
            - "$all"
            - "!$test"
            - "!${config-path}/internal/libvirt/**"
            - "!${config-path}/internal/access/**"
            - "!${config-path}/internal/testkit/**"
          deny:
            - pkg: libvirt.org/go/libvirtxml
              desc: only internal/libvirt and internal/access know domain XML
            - pkg: github.com/digitalocean/go-libvirt
              desc: only internal/libvirt and internal/access know libvirt's protocol
        testkit:
          list-mode: lax
          files:
            - "$all"
            - "!$test"
            - "!${config-path}/internal/testkit/**"
          deny:
            - pkg: github.com/vmtopo/vmtopo/internal/testkit
              desc: it is for tests alone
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
