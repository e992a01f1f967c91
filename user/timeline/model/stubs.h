/*
 * A stub is what is left of a connection that gave way: who is at each end, and nothing of its
 * bytes. If a request comes on it, it is followed again, like one that is older than the attach.
 */
#pragma once

#include "timeline/model/model.h"

/* What many stubs have in common. */
struct place {
	uint64_t key;
	struct place_facts {
		struct process *process, *peer_process;
		struct tenant *tenant, *peer_tenant;
		uint64_t realm;
		struct event_address server;
		char path[EVENT_PATH_SIZE];
		uint8_t side;
		bool is_granted, is_old, is_decrypted, is_unseen, has_exchange, has_opaque_peer;
		bool is_untouched;	  /* no byte had been read or written */
		bool carries_no_requests; /* as a WebSocket */
	} facts;
	size_t users;
	UT_hash_handle hh;
};

struct stub {
	struct index_entry entry;
	struct place *place;
	uint64_t peer_id;
	struct event_address client;
	uint32_t read_seq;
};

/* Past STUBS_MAX, another one is dropped. */
void stubs_add(struct model *model, const struct conn *conn, bool carries_no_requests);

static inline struct stub *stubs_find(const struct model *model, uint64_t id)
{
	return model->stubs.count ? (struct stub *)index_find(&model->stubs.by_id, id) : NULL;
}

void stubs_drop(struct model *model, struct stub *stub);
/* There must be one. */
void stubs_drop_any(struct model *model);

/* Drops the stub, and makes a connection in its place. */
struct conn *stubs_revive(struct model *model, struct stub *stub);
