/* Makes a callback's record from its chain of exchanges. */
#pragma once

#include "record/open.h"
#include "timeline/emit/emitter.h"

/* Writes the record, and returns the receipt for the marks that may follow it. */
struct receipt callback_write(const struct emitter *emitter, const struct edge *edge,
			      enum outcome outcome, uint64_t end_mono_ns);

/* Says how it stands now, and writes nothing. */
void callback_describe(const struct emitter *emitter, const struct edge *edge,
		       struct open_callback *open);
