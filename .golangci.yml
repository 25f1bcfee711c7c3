version: "2"
run:
  build-tags: [measure]
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert]
  settings:
    errorlint:
      errorf: false # an error that is only quoted is not wrapped
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
