/* What the attacher hands to the collector once every probe is in place. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "record/record.h"

struct attachment {
	int ring_fd, shared_fd; /* for drain_open */
	int news_fd;		/* likewise; see namer.h */
	int earlier_fd;		/* never blocks, and gives a struct earlier_requests at each read */
	int peer_fd;		/* becomes readable if the attacher dies */
	pid_t pid;
	char description[512]; /* "port 443: nginx (proxy, 4 processes, TLS by libssl.so.3)" */
	bool edge_is_proxy, has_id_probe;
	/* Set where it is known from the start that the port's traffic cannot be read. */
	struct unseen unseen;
};
