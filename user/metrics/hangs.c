#include "metrics/hangs.h"

#include <string.h>

#include "record/names.h"
#include "record/sorter.h"

void hangs_look(struct hangs *hangs, const struct open_callbacks *open,
		const struct earlier_requests *earlier)
{
	/* Without evidence they may as well be WebSockets. */
	hangs->earlier = earlier->evidence ? earlier->count : 0;
	hangs->open = open->count;
	hangs->oldest_us = open->oldest_us;
	memcpy(hangs->open_in, open->count_in, sizeof(hangs->open_in));
	memcpy(hangs->oldest_us_in, open->oldest_likely_us_in, sizeof(hangs->oldest_us_in));
}

/* A refusal is no hang, however long its sender took to ask. A 408 is the server's own timeout. */
static bool was_given_up(const struct callback *request)
{
	return judge_is_failure(request) &&
	       (judge_is_unanswered(request) || request->status >= 500 || request->status == 408);
}

void hangs_add(struct hangs *hangs, const struct callback *request)
{
	enum segment widest = 0;

	if (request->total_us < OPEN_OVERDUE_US || !was_given_up(request) ||
	    !sorter_is_likely(request))
		return;
	for (enum segment i = 1; i < SEGMENT_COUNT; i++)
		if (request->segment_us[i] > request->segment_us[widest])
			widest = i;
	hangs->failures_in[widest]++;
}

void hangs_narrow(struct hangs *hangs)
{
	memset(hangs->failures_in, 0, sizeof(hangs->failures_in));
}

void hangs_write(const struct hangs *hangs, struct exposition *page)
{
	exposition_gauge(page, "open_callbacks", "Callbacks that have arrived and not yet ended.",
			 hangs->open, 1);
	exposition_gauge(page, "oldest_open_callback_age_seconds",
			 "The age of the oldest open callback, or 0.", hangs->oldest_us, 1e-6);
	exposition_gauge(page, "earlier_open_requests",
			 "Requests that an app read before the trace began, and has not answered.",
			 hangs->earlier, 1);
	exposition_family(page, "stage_open_callbacks", "gauge",
			  "Open callbacks, by the segment that they are in now.");
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		exposition_sample(page, LABELS("stage", segment_names[i]), hangs->open_in[i]);
	exposition_family(page, "stage_age_seconds", "gauge",
			  "The greatest age among them, leaving out what may be a long poll.");
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		exposition_sample(page, LABELS("stage", segment_names[i]),
				  hangs->oldest_us_in[i] / 1e6);
	exposition_family(
		page, "slow_failures_total", "counter",
		"Callbacks left unanswered or given a 408 or 5xx after 2 s, by widest segment.");
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		exposition_sample(page, LABELS("stage", segment_names[i]), hangs->failures_in[i]);
}
