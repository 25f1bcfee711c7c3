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
  [gcc]=gcc [g++]=g++ [strip]=binutils [genhtml]=lcov [unshare]=util-linux [npm]=npm [curl]=curl
  [perf]=linux-perf [strace]=strace [chromium]=chromium [firefox-esr]=firefox-esr [systemd-analyze]=systemd [prometheus]=prometheus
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
go test -timeout 20m "$@" ./...
go test -C internal/daemon/conformance "$@" ./...
