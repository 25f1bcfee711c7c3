// Package bpf loads the eBPF programs and reads their ring buffers. An [Unwinder] takes stacks,
// a [Collector] copies branch records, and a [Prober] notes the hits of uprobes. It opens no
// perf event and knows no symbols. Only the first is there on arm64.
//
// The compiled programs are committed, so building branchd needs no clang.
// `go generate ./bpf` reproduces them byte for byte with clang 14.
package bpf

//go:generate go run github.com/cilium/ebpf/cmd/bpf2go -cc clang-14 -strip llvm-strip-14 -target bpfel -tags !arm64 -type head -type frame -type label stacks stacks.c -- -Wall -Werror -nostdinc
//go:generate go run github.com/cilium/ebpf/cmd/bpf2go -cc clang-14 -strip llvm-strip-14 -target arm64 -type head -type frame -type label stacks stacks.c -- -Wall -Werror -nostdinc
//go:generate go run github.com/cilium/ebpf/cmd/bpf2go -cc clang-14 -strip llvm-strip-14 -target bpfel -type branch_record branches branches.c -- -Wall -Werror -nostdinc
