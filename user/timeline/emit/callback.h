/* Makes a callback's record from its chain of exchanges. */
#pragma once

#include "timeline/emit/emitter.h"
#include "timeline/emit/segments.h"

/* Writes the record, and returns the receipt for the marks that may follow it. */
struct receipt callback_write(const struct emitter *emitter, const struct edge *edge,
			      enum outcome outcome, uint64_t end_mono_ns);

/* Starts the record of one that is still open, with what its request on the traced port shows. */
struct draft callback_begin_open(const struct emitter *emitter, const struct edge *edge,
				 struct record *record);
/* Fills in the rest, once segments_measure has given the course. It changes no later record. */
void callback_complete(const struct emitter *emitter, const struct draft *draft,
		       struct course *course, struct calls_account account);
