#!/usr/bin/env bash
# Installs what the tests need, and runs them. Arguments go to `go test`.
# Without root, no system package is installed, and tests that need more skip and say why.
set -euo pipefail
cd "$(dirname "$0")"

# Prometheus comes from conda-forge where it can, since Debian's package starts a server.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/branchd-tests
if [[ ! -x $tools/prometheus/bin/prometheus ]] && ! command -v prometheus >/dev/null && command -v micromamba >/dev/null; then
  micromamba create -q -y -p "$tools/prometheus" -c conda-forge --override-channels prometheus >/dev/null
fi
PATH=$PATH:$tools/prometheus/bin

# Debian's package for each program that the tests run.
declare -A packages=(
  [gcc]=gcc [g++]=g++ [musl-gcc]=musl-tools [strip]=binutils [dwz]=dwz [xz]=xz-utils [genhtml]=lcov [unshare]=util-linux [npm]=npm [curl]=curl [rustc]=rustc
  [perf]=linux-perf [strace]=strace [chromium]=chromium [firefox-esr]=firefox-esr [systemd-analyze]=systemd [prometheus]=prometheus
  [clang-19]=clang-19 [llvm-profgen-19]=llvm-19 [llvm-bolt-19]=bolt-19
)
missing=()
for program in "${!packages[@]}"; do
  command -v "$program" >/dev/null || missing+=("${packages[$program]}")
done
if ((${#missing[@]})); then
  if ((EUID == 0)) && command -v apt-get >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  else
    echo "Some tests will skip. To run them, install: ${missing[*]}" >&2
  fi
fi

# Node 20 to 26, Bun, test runners, the browsers' driver and linters, as package-lock.json has them.
if command -v npm >/dev/null && ! cmp -s package-lock.json node_modules/.installed; then
  npm ci --ignore-scripts --loglevel=error
  cp package-lock.json node_modules/.installed
fi

[[ ${1:-} == --install-only ]] && exit
if [[ " $*" == *" -run"* || " $*" == *" -skip"* ]]; then
  go test -timeout 20m "$@" ./...
else
  # The end-to-end tests take turns and often wait, so they run in two halves beside the rest.
  half='JavaScript|Node|Bun|Serve|Probe|Deploy|Branchd|Suspended|Guard'
  mapfile -t rest < <(go list ./... | grep -v /internal/e2e$)
  go test -c -o /dev/null ./internal/e2e # or each would compile what they share
  go test -timeout 20m "$@" -run "$half" ./internal/e2e &
  first=$!
  go test -timeout 20m "$@" -skip "$half" ./internal/e2e &
  second=$!
  status=0
  go test -timeout 20m -p 1 "$@" "${rest[@]}" || status=1
  wait $first || status=1
  wait $second || status=1
  ((status == 0))
fi
go test -C internal/daemon/conformance "$@" ./...
