/* The last stage's state, and what all its records have in common. */
#pragma once

#include "base/utf8.h"
#include "timeline/model/model.h"

struct emitter {
	const struct model *model;
	char host[RECORD_HOST_SIZE];
	struct counts *counts;
	struct workers *workers;
	struct apps *apps;
	struct children *children;
	struct blocks *blocks;
	struct calls *calls;
	uint64_t blind_mono_ns; /* see emitter_note_blindness */
};

/* A callback that has come by now may never get a record that names it. */
static inline void emitter_note_blindness(struct emitter *emitter)
{
	emitter->blind_mono_ns = emitter->model->now_mono_ns;
}

/* Sets the type and the host, and every other field to null. */
void emitter_start_record(const struct emitter *emitter, struct record *record,
			  enum record_type type);

void emitter_send(const struct emitter *emitter, const struct record *record);

/* Wall clock minus monotonic clock, as it stood at that time. */
int64_t emitter_wall_offset_ns(const struct emitter *emitter, uint64_t mono_ns);

/* The `id` of the callback whose label has this number. */
void emitter_callback_id(const struct emitter *emitter, uint64_t number, char id[RECORD_ID_SIZE]);

#define COPY_TEXT(field, text) utf8_copy(field, sizeof(field), text, strlen(text))
