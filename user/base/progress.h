/* A line on stderr that shows how far a long job is. It needs a terminal, and waits a second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
	const char *label;
	bool on_terminal, shown;
	int64_t due_mono_ms;
};

void progress_begin(struct progress *progress, const char *label);
/* Reads the clock, so call it every few thousand items. */
void progress_update(struct progress *progress, double fraction);
/* Erases the line. A later update draws it again. */
void progress_clear(struct progress *progress);
