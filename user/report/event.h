/* Every attempt to deliver one event, from all the files: what `show` prints. */
#pragma once

#include "store/reader.h"

#define REPORT_EVENT_ATTEMPTS_MAX 4096

/* Set `id`, and leave the rest zero. */
struct report_event {
	const char *id;
	struct record *attempts; /* callbacks, in order of arrival */
	size_t count;
	size_t left_out; /* attempts past the limit, or with no arrival time */
};

/* False after the store has complained. */
bool report_event_read(struct report_event *event, struct store *store);
void report_event_clear(struct report_event *event);
