/* The listening sockets of the traced ports, kept to see whether their accept queues are full. */
#pragma once

#include "bpf/state.h"

enum queue {
	QUEUE_HAS_ROOM,
	QUEUE_SOME_FULL,
	QUEUE_ALL_FULL
};

/* Adds or removes a listener. Returns whether it is now in the table. */
int listener_set(__u64 sk, bool is_listening);

/* Returns an enum queue, over the listeners that a SYN to this port could reach. */
int listener_queue(__u16 port, bool is_ipv4);
