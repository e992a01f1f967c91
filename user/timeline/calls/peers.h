/* The servers that apps call, and what is known of each. */
#pragma once

#include "bpf/calls_event.h"
#include "record/record.h"

#define PEER_SLOTS 512
#define PEER_WAYS 4
#define PEER_HISTORIES 2 /* of all its slow calls, and of the very slow ones alone */

struct peer {
	uint32_t id; /* never 0 */
	uint32_t realm;
	struct event_address address;
	char path[EVENT_PATH_SIZE];
	char name[16]; /* of its process, if that is on this host */
	uint64_t first_mono_ns, used_mono_ns;
	uint32_t latest_slow[PEER_HISTORIES]; /* see `earlier_slow` in log.h */
	bool is_edge;			      /* it is a traced port */
	bool has_answered;
	bool has_ignored; /* some write to it needed no answer */
};

/* Starts zeroed. A full table forgets a peer that has been silent for long. */
struct peers {
	struct peer slots[PEER_SLOTS];
	uint32_t count;
};

/* Finds the event's peer, or adds it. `path` is NULL unless the socket is a unix one. */
struct peer *peers_see(struct peers *peers, const struct call_event *event, const char *path);

/* NULL if it has been forgotten. */
struct peer *peers_get(struct peers *peers, uint32_t id);

/* The one at this address that was used last, in any network namespace; or NULL. */
struct peer *peers_find(struct peers *peers, const struct event_address *address, const char *path);

/* By its process, or else by its port or its path. Never SERVICE_SELF. */
enum service peer_service(const struct peer *peer);
