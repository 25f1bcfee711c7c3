# For ./build, which sets the variables and runs nfpm in the folder that the tarball holds.
name: branchd
arch: ${GOARCH}
version: ${VERSION}
version_schema: none
section: devel
priority: optional
maintainer: ${MAINTAINER}
license: MIT
description: |-
  profiler of time, branches and coverage in live processes
  branchd tells where a Linux process spends its time, which way each branch
  goes, and what never ran. Its daemon is installed, but not enabled.
suggests: [golang-go]
contents:
  - {src: branchd, dst: /usr/bin/branchd}
  - {src: deploy/systemd/branchd.service, dst: /lib/systemd/system/branchd.service}
  - {src: deploy/systemd/serve.yaml, dst: /etc/branchd/serve.yaml, type: config}
  - {src: completions/bash, dst: /usr/share/bash-completion/completions/branchd}
  - {src: completions/zsh, dst: /usr/share/zsh/vendor-completions/_branchd}
  - {src: completions/fish, dst: /usr/share/fish/vendor_completions.d/branchd.fish}
  - {src: LICENSES, dst: /usr/share/doc/branchd/copyright}
  - {src: README.md, dst: /usr/share/doc/branchd/README.md}
  - {src: CHANGELOG.md, dst: /usr/share/doc/branchd/CHANGELOG.md}
  - {src: CONTRIBUTING.md, dst: /usr/share/doc/branchd/CONTRIBUTING.md}
  - {src: SECURITY.md, dst: /usr/share/doc/branchd/SECURITY.md}
  - {src: docs, dst: /usr/share/doc/branchd/docs, type: tree}
scripts:
  postinstall: deploy/package/postinst
  preremove: deploy/package/prerm
  postremove: deploy/package/postrm
