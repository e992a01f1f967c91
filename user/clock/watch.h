/* Watches the clock during a trace: a record at the start, every 16 s, and at each step. */
#pragma once

#include "clock/reference.h"
#include "record/record.h"

struct event_base;

struct clock_watch_options {
	const char *host;
	struct reference *reference; /* or NULL; the caller keeps it */
	int64_t max_offset_us;
	record_sink *emit;
	void *context;
	__attribute__((format(printf, 1, 2))) void (*warn)(const char *format, ...);
};

struct clock_watch;

/* NULL with errno on failure. */
struct clock_watch *clock_watch_open(struct event_base *base,
				     const struct clock_watch_options *options);
/* The watch works while `base` runs, and never blocks. Each record carries `started_at`. */
void clock_watch_start(struct clock_watch *watch, int64_t started_at);
/* Call it before freeing `base`. Takes NULL. */
void clock_watch_close(struct clock_watch *watch);

/* Reports a step that the loop has not seen yet, and writes a record if none was written. */
void clock_watch_finish(struct clock_watch *watch);

/* Wall clock minus monotonic clock, as it stood at that monotonic time. */
int64_t clock_watch_offset_ns(const struct clock_watch *watch, uint64_t mono_ns);
