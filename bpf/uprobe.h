/* What every uprobe program does first. */
#pragma once

#include "bpf/task.h"

/* The programs that a stub may jump to, filled in by the attacher. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, UPROBE_PROGRAMS_MAX);
	__type(key, __u32);
	__type(value, __u32);
} stub_targets __weak SEC(".maps");

/* The cookie that a stub has left for the program that it jumps to, by thread. */
MAP(stub_cookies, BPF_MAP_TYPE_HASH, __u32, __u64, 2048);

/* Returns the site's cookie, or 0 if the firing must be passed over. */
static __always_inline __u64 uprobe_begin(struct pt_regs *regs)
{
	/*
	 * From Linux 6.13 a large frame is put on a per-CPU stack, though a uprobe program can be
	 * preempted by another run of itself. A program that has a tail call keeps the task's own
	 * stack, even if the call is never reached. On a kernel that ignores an unreachable tail
	 * call, the call is made, and does nothing because its index is past the end.
	 */
	if (settings.makes_tail_call)
		bpf_tail_call(regs, &stub_targets, UPROBE_PROGRAMS_MAX);
	if (!settings.uses_stubs)
		return bpf_get_attach_cookie(regs);

	__u32 tid = current_tid();
	__u64 *left = bpf_map_lookup_elem(&stub_cookies, &tid);
	__u64 cookie = left ? *left : 0;

	if (!left && current_process())
		count_lost_event();
	bpf_map_delete_elem(&stub_cookies, &tid);
	return cookie;
}
