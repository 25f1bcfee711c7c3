//go:build ignore

// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Runs each time the target meets a probed jump, and sends the flags that decide it
// through a ring buffer.

#include "kernel.h"

enum { BPF_F_MMAPABLE = 1 << 10, BPF_RINGBUF_HDR_SZ = 8 };

static u64 (*const bpf_get_attach_cookie)(void *ctx) = (void *)174;

struct hit {
	u64 time; // CLOCK_MONOTONIC, in nanoseconds
	u32 cpu;
	u16 site, flags;
};

// Puts the type in the object's BTF, for bpf2go.
const struct hit *hit_type __attribute__((unused));

// Emptied after each window.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_RINGBUF);
	MAP_NUMBER(max_entries, 256 << 10);
} hits SEC(".maps");

// Holds something once the window has had its hits. A program cannot remove its own
// probe, so this wakes the thread that can. Only the first entry causes a wakeup.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_RINGBUF);
	MAP_NUMBER(max_entries, 4 << 10);
} alarm SEC(".maps");

// Where the target was last hit. It is read through a mapping, with no system call.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_NUMBER(map_flags, BPF_F_MMAPABLE);
	u32 *key, *value;
} last_cpu SEC(".maps");

// The cookie is the window's limit of hits, above 16 bits that number the site.
SEC("uprobe.multi")
int branchd_probe(struct pt_regs *ctx)
{
	u64 cookie = bpf_get_attach_cookie(ctx);
	struct hit hit = {
		.time = bpf_ktime_get_ns(),
		.cpu = bpf_get_smp_processor_id(),
		.site = cookie,
		.flags = ctx->flags,
	};
	u32 key = 0, *cpu = bpf_map_lookup_elem(&last_cpu, &key);
	if (cpu)
		*cpu = hit.cpu;
	bpf_ringbuf_output(&hits, &hit, sizeof(hit), BPF_RB_NO_WAKEUP);
	if (bpf_ringbuf_query(&hits, BPF_RB_AVAIL_DATA) >= (cookie >> 16) * (BPF_RINGBUF_HDR_SZ + sizeof(hit)) &&
	    bpf_ringbuf_query(&alarm, BPF_RB_AVAIL_DATA) == 0)
		bpf_ringbuf_output(&alarm, &cookie, sizeof(cookie), 0);
	return 0;
}

char program_license[] SEC("license") = "Dual MIT/GPL";
