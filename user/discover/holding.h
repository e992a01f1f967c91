/*
 * One process's connections at one moment, and the rules that say which of them carry a request
 * that it has not answered. The rules do no I/O. docs/doctor.md explains them.
 */
#pragma once

#include <stdbool.h>

#include "discover/turns.h"

/* A call. Without a socket, it is a thread that sleeps or, with ASKING_BLOCKED, awaits a file's
 * lock.
 */
struct held_wait {
	enum asking kind;
	int64_t us;
	uint32_t inode; /* of the call's socket, or 0 */
	bool is_taken;
};

/* A connection that the process has accepted. */
struct held_connection {
	uint32_t inode;
	bool is_unix; /* it then has no turn, and no age until it is judged */
	bool may_be_tls, is_behind, sender_has_left;
	enum turn turn;
	enum reader reader;
	int64_t age_us;

	/* holding_judge sets these, and may set the age. */
	bool is_unanswered;
	enum evidence evidence; /* EVIDENCE_NULL if it is only possible */
	const struct held_wait *wait;
};

/* The proxies' connections on the traced ports. Only they can tell of a unix socket's request. */
struct held_edge {
	struct held_connection *quiet; /* none is TURN_ANSWERED; `is_unanswered` marks those used */
	size_t quiet_count;
	size_t streams; /* how many others are being sent to, long after their request */
};

struct holding {
	struct held_connection *connections;
	struct held_wait *waits;
	size_t connection_count, wait_count;
	bool is_dedicated;	/* it has one thread, and has accepted one connection */
	bool gets_whole_bodies; /* its proxy passes a request on only once all of it has come */
};

/* It reorders the waits. */
void holding_judge(struct holding *holding, struct held_edge *edge);
