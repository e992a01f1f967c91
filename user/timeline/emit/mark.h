/* Mark records: stamps that came after their callback's record was written. */
#pragma once

#include "timeline/emit/emitter.h"

/* Writes each stamp that the exchange has and that its receipt says the record lacks. */
void mark_write_missing(const struct emitter *emitter, struct exchange *exchange);

/* Writes a probe's firing, unless the record has that stamp already. */
void mark_write_firing(const struct emitter *emitter, struct receipt *receipt, enum probe_kind kind,
		       uint64_t mono_ns, enum entry entry);
