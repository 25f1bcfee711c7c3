version: "2"
run:
  build-tags: [measure, vm]
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, unconvert]
  settings:
    # Imports run one way, down the layers of docs/architecture.md. Each rule names a package,
    # and after the "!" the folders that may import it. Tests may import anything.
    depguard:
      rules:
        daemon:
          files: ["!$test", "!${base-path}/{bench,cmd,internal/daemon}/**"]
          deny: [{pkg: github.com/branchd/branchd/internal/daemon, desc: &layers "imports run one way: see docs/architecture.md"}]
        record:
          files: ["!$test", "!${base-path}/{bench,cmd,internal/{daemon,record}}/**"]
          deny: [{pkg: github.com/branchd/branchd/internal/record, desc: *layers}]
        export:
          files: ["!$test", "!${base-path}/{bench,cmd,internal/{daemon,record,export}}/**"]
          deny: [{pkg: github.com/branchd/branchd/internal/export, desc: *layers}]
        report:
          files: ["!$test", "!${base-path}/{bench,cmd,internal/{daemon,record,export,report}}/**"]
          deny: [{pkg: github.com/branchd/branchd/internal/report, desc: *layers}]
        engine:
          files: ["!$test", "!${base-path}/{bench,cmd,engine,internal/{daemon,record,export,report}}/**"]
          deny: [{pkg: github.com/branchd/branchd/engine, desc: *layers}]
        perfimport:
          files: ["!$test", "!${base-path}/{bench,cmd,engine,internal/{daemon,record,export,report,perfimport}}/**"]
          deny: [{pkg: github.com/branchd/branchd/internal/perfimport, desc: *layers}]
        stacks:
          files: ["!$test", "!${base-path}/{bench,cmd,engine,internal/{daemon,record,export,report,perfimport,stacks}}/**"]
          deny: [{pkg: github.com/branchd/branchd/internal/stacks, desc: *layers}]
        merge:
          files: ["!$test", "!${base-path}/{bench,cmd,engine,merge,internal/{daemon,record,export,report,perfimport,stacks}}/**"]
          deny: [{pkg: github.com/branchd/branchd/merge, desc: *layers}]
        pprofexport:
          files: ["!$test", "!${base-path}/{bench,cmd,engine,pprofexport,internal/{daemon,record,export,report,perfimport,stacks}}/**"]
          deny: [{pkg: github.com/branchd/branchd/pprofexport, desc: *layers}]
        sampler:
          files: ["!$test", "!${base-path}/{bench,cmd,engine,merge,pprofexport,sampler,internal/{daemon,record,export,report,perfimport,stacks}}/**"]
          deny: [{pkg: github.com/branchd/branchd/sampler, desc: *layers}]
        object:
          files: ["!$test", "!${base-path}/{bench,cmd,engine,merge,pprofexport,sampler,internal/{daemon,record,export,report,perfimport,stacks,object}}/**"]
          deny: [{pkg: github.com/branchd/branchd/internal/object, desc: *layers}]
        perfrecord:
          files: ["!$test", "!${base-path}/{bench,cmd,sampler,internal/{perfimport,perfrecord}}/**"]
          deny: [{pkg: github.com/branchd/branchd/internal/perfrecord, desc: *layers}]
        bpf:
          files: ["!$test", "!${base-path}/{bench,cmd,engine,merge,pprofexport,sampler,bpf,internal/{daemon,record,export,report,perfimport,stacks,object}}/**"]
          deny: [{pkg: github.com/branchd/branchd/bpf, desc: *layers}]
        process:
          files: ["!$test", "!${base-path}/{bench,cmd,engine,merge,pprofexport,sampler,bpf,internal/{daemon,record,export,report,perfimport,stacks,object,perfrecord,process}}/**"]
          deny: [{pkg: github.com/branchd/branchd/internal/process, desc: *layers}]
        engines:
          files: ["!$test", "!${base-path}/{bench,cmd,engine,internal/record}/**"]
          deny: [{pkg: github.com/branchd/branchd/engine/, desc: &engines "only internal/record and cmd import a concrete engine"}]
        engine-golang:
          files: ["!$test", "${base-path}/engine/**", "!${base-path}/engine/golang/**"]
          deny: [{pkg: github.com/branchd/branchd/engine/golang, desc: *engines}]
        engine-js:
          files: ["!$test", "${base-path}/engine/**", "!${base-path}/engine/js/**"]
          deny: [{pkg: github.com/branchd/branchd/engine/js, desc: *engines}]
        engine-native:
          files: ["!$test", "${base-path}/engine/**", "!${base-path}/engine/native/**"]
          deny: [{pkg: github.com/branchd/branchd/engine/native, desc: *engines}]
        branch:
          files: ["!$test", "${base-path}/branch/**"]
          deny: [{pkg: github.com/branchd/branchd/, desc: "branch imports nothing of ours"}]
    errorlint:
      errorf: false # an error that is only quoted is not wrapped
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
