# shellcheck shell=bash disable=SC2034
# What ./run must know of an architecture. The file's name is its GOARCH.

qemu=(qemu-system-x86_64 -machine q35)
emulated_cpu=max,la57=off # five levels of page tables are slow to emulate
kvm_cpuinfo='\b(vmx|svm)\b' # without these, a /dev/kvm cannot boot a stock kernel
console=ttyS0
releases=(6.1 6.12)

# download RELEASE: puts the .deb of a kernel in the current folder.
download() {
  local latest=linux-image-$1-amd64
  [[ $1 != 6.1 ]] || latest=linux-image-amd64
  apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$(apt-cache depends "$latest" | awk '/Depends: linux-image/ { print $2; exit }')"
}

# root_folder: prints the folder that the guest sees as its root. It must hold systemd and a static /bin/busybox.
root_folder() { echo /; }

# prepare: builds into $stage what the guest runs, since it would compile for hours.
prepare() {
  local package
  for package in $(awk '$1 == "test" { print $2 }' "$plan" | sort -u); do
    go test -c -tags vm -o "$stage/tests/$package/test" "./$package"
  done
  mkdir -p "$stage"/programs/{e2e,stacks}
  (cd internal/e2e && BRANCHD_TEST_PROGRAMS=$stage/programs/e2e "$stage/tests/internal/e2e/test" -test.run '^TestSharedProgramsBuild$' | sed '/^PASS$/d')
  (cd internal/stacks && BRANCHD_TEST_FIXTURES=$stage/programs/stacks "$stage/tests/internal/stacks/test" -test.run '^TestFixturesBuild$' | sed '/^PASS$/d')
  deploy/package/build "$stage/package" >/dev/null
}
