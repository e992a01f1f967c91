/* Counts each record into a fleet. It runs for every traced request, and seldom allocates. */
#pragma once

#include "diagnose/events.h"
#include "diagnose/replicas.h"
#include "diagnose/symptoms.h"
#include "record/awaited.h"

/* What the latest record proved to be, given the earlier ones. */
struct intake_links {
	bool is_judged; /* it is a callback, and the next two are set */
	struct place place;
	bool has_symptom;
	size_t repeats;		     /* the duplicates that it showed */
	struct timed_symptom waited; /* that a mark ended, or SYMPTOM_NONE */
	const struct tally *tally;   /* of that mark's callback */
	int64_t arrived_at;
};

struct intake {
	struct fleet fleet;
	struct replicas replicas;
	struct events *events;
	struct awaited *awaited; /* the context of each is its channel's tally */
	struct intake_links links;
	const struct intake *leader; /* set in a follower, which has no `events` or `awaited` */
};

void intake_init(struct intake *intake, enum scope scope);
/*
 * A follower counts some of the records of its leader, each just after the leader has. It learns of
 * retries, duplicates and marks from the leader, whose memory goes back further than its own.
 */
void intake_init_follower(struct intake *intake, const struct intake *leader);
/* The room for replicas grows with it. Call it before the first record. */
void intake_set_attempts_max(struct intake *intake, size_t attempts_max);
void intake_clear(struct intake *intake);

void intake_add(struct intake *intake, const struct record *record);
/* The same, but a request is judged only if this scope has it. */
void intake_add_within(struct intake *intake, const struct record *record, enum scope scope);
/* Has a follower judge a callback other than its leader's latest: an earlier or an open one. */
void intake_add_apart(struct intake *intake, const struct record *record);
