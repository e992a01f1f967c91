/* The records that are counts: `connection`, `unseen` and `loss`. A flood gives a few a second. */
#pragma once

#include "timeline/emit/emitter.h"

struct counts *counts_new(void);
void counts_free(struct counts *counts);
size_t counts_weight(const struct counts *counts);

/* What became of a connection. Only those with the same fate share a record. */
struct fate {
	enum connection_outcome outcome;
	enum party gave_up;
	unsigned alert; /* see protocol/alert.h */
};

/* Each container has records of its own. One that the target does not admit has none. */
void counts_connection(struct emitter *emitter, struct fate fate, const struct conn *conn);
void counts_refusal(struct emitter *emitter, const struct refusal_event *event,
		    const struct tenant *tenant);
void counts_unseen(struct emitter *emitter, const struct conn *conn, enum unseen_reason reason);

/* A request that --path does not select. The next `connection` record tells of it. */
void counts_unwanted(struct emitter *emitter);

/* Requests or events that the timeline had to give up. */
void counts_lost(struct emitter *emitter, uint64_t count);

/* Writes what has gathered, with the kernel side's own counts, if it is time or `now` is set. */
void counts_write(struct emitter *emitter, bool now);
