// Package bpf loads the eBPF programs that copy a process's user stacks and branch
// records into ring buffers, and reads those. It opens no perf event and knows no symbols.
//
// The compiled program is committed, so building branchd needs no clang.
// `go generate ./bpf` reproduces it byte for byte with clang 14.
package bpf

//go:generate go run github.com/cilium/ebpf/cmd/bpf2go -cc clang-14 -strip llvm-strip-14 -target bpfel -type record -type branch_record stacks stacks.c -- -Wall -Werror -nostdinc
