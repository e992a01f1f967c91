/*
 * Remembers the sockets that a read has found to be off the traced path, so that their next reads
 * do not ask again. Such a socket can come onto the path in two ways: its peer gets a link, which
 * changes link_epoch and with it every mark; or it is on a traced port, and is then never marked.
 */
#pragma once

#include "bpf/state.h"

#define UNTRACED_SLOTS 4096
extern __u64 untraced_marks[UNTRACED_SLOTS];

static __always_inline __u64 *untraced_slot(__u64 sk)
{
	return &untraced_marks[(sk * 0x9e3779b97f4a7c15 >> 40) % UNTRACED_SLOTS];
}

/* A socket's inode tells it from an earlier one at its address. Take the mark before asking. */
static __always_inline __u64 untraced_mark(__u32 inode)
{
	return (__u64) * (volatile __u32 *)&link_epoch << 32 | inode;
}
