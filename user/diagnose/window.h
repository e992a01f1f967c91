/* The records of a running trace from one moment on, counted and judged as the whole trace is. */
#pragma once

#include "diagnose/carried.h"
#include "diagnose/verdict.h"

struct window {
	struct intake intake;
	int64_t from_at, from_mono_us;
};

/* It starts with what still holds: the clock, what cannot be read, and the carried callbacks. */
struct window *window_new(const struct intake *trace, const struct carried *carried, int64_t at,
			  int64_t now_mono_us);
void window_free(struct window *window);

/* Goes on behind another trace. False if it has judged a request, which that one might not. */
bool window_follow(struct window *window, const struct intake *trace);

/* Whether the windows of this trace judge a request, which must have been sorted. */
bool window_judges(const struct intake *trace, const struct record *request);

/* Takes the record that the trace took last. `is_judged` is window_judges() of a request. */
void window_add(struct window *window, const struct record *record, bool is_judged);

/* A wary verdict leaves out what chance would put into some window of a long trace. */
void window_conclude(struct window *window, bool is_wary, struct verdict *verdict);
