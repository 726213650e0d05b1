version: "2"

run:
  tests: true
  timeout: 30m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        examples:
          files: ["**/examples/**"]
          list-mode: lax
          allow: [github.com/dialfence/dialfence/internal/testutil/]
          deny:
            - pkg: github.com/dialfence/dialfence/internal/
              desc: an example must build when it is copied out, so it uses only the exported API
        test-helpers:
          files:
            - "**/examples/**"
            - "!$test"
            - "!**/examples/demo/**"
            - "!**/examples/internal/*test/**"
            - "!**/examples/internal/*/*test/**"
          list-mode: lax
          deny:
            - pkg: github.com/dialfence/dialfence/internal/testutil/
              desc: only tests, their helpers and the demo may use the test helpers
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
        - name: context-as-argument
          arguments:
            - allow-types-before: "*testing.T,testing.TB,*testing.B"
        - name: error-naming
        - name: indent-error-flow
        - name: var-naming
  exclusions:
    generated: strict
    rules:
      # Nothing can be done about a failed Close or a failed write to a terminal.
      - linters: [errcheck]
        text: 'Error return value of `(.*\.Close(Now)?|fmt\.Fprint(f|ln)?)` is not checked'

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
