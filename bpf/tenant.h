/* Whose a socket is, for the container in its records. See tenant_events.h. */
#pragma once

#include "bpf/state.h"

/* The current process's key. The namer has been told of it, unless its ring is full. */
long tenant_current(void);

/* Notes that the current process has made this socket listen. */
int tenant_listens(__u64 sk);

/* The key of whoever listens on that port; or 0 if that is not known, or is several tenants. */
long tenant_of_port(__u32 netns_inode, __u16 port);

/* Whether the attacher has admitted a listener of that port. */
int tenant_port_is_granted(__u32 netns_inode, __u16 port);
