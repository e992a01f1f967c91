#include "diagnose/window.h"

#include <stdlib.h>

#include "base/memory.h"
#include "diagnose/findings.h"

static void inherit(struct fleet *fleet, const struct host *source)
{
	struct host *host = fleet_find_host(fleet, source->name);
	struct clock_record clock = source->clock.latest;

	host->unreadable = source->unreadable;
	host->gone_at = host_has_stayed_gone(source) ? source->gone_at : 0;
	clock.step_us = NUMBER_NULL;
	if (source->clock.recorded)
		clock_evidence_add_record(&host->clock, &clock, &fleet->max_offset);
}

struct window *window_new(const struct intake *trace, const struct carried *carried, int64_t at,
			  int64_t now_mono_us)
{
	struct window *window = memory_checked(malloc(sizeof(*window)));

	intake_init_follower(&window->intake, trace);
	for (size_t i = 0; i < trace->fleet.host_count; i++)
		inherit(&window->intake.fleet, trace->fleet.hosts[i]);
	window->from_at = carried_add_to(carried, &window->intake, at, now_mono_us);
	window->from_mono_us = now_mono_us;
	return window;
}

void window_free(struct window *window)
{
	if (window)
		intake_clear(&window->intake);
	free(window);
}

bool window_follow(struct window *window, const struct intake *trace)
{
	struct fleet *fleet = &window->intake.fleet;

	for (size_t i = 0; i < fleet->host_count; i++)
		if (host_all(fleet->hosts[i])->count)
			return false;
	window->intake.leader = trace;
	fleet->scope = trace->fleet.scope;
	return true;
}

/*
 * Until a callback is recognised, the trace judges every request. On a quiet port that can take
 * minutes, and meanwhile a slow page of the shop must raise no alarm.
 */
bool window_judges(const struct intake *trace, const struct record *request)
{
	const struct callback *c = &request->callback;

	if (trace->fleet.scope != SCOPE_UNRECOGNISED)
		return scope_has(trace->fleet.scope, c);

	const struct host *host = fleet_host_named(&trace->fleet, request->host);

	return scope_has(SCOPE_CALLBACKS, c) || sorter_looks_like_callback(c) ||
	       (judge_is_post(c) && !(host && host_is_only_a_site(host)));
}

/* A scanner that speaks no HTTP would be all that a window in a lull knows of the port. */
static bool is_stranger(const struct intake *trace, const struct record *record)
{
	if (record->type != RECORD_UNSEEN || record->unseen.reason != UNSEEN_NOT_HTTP)
		return false;

	const struct host *host = fleet_host_named(&trace->fleet, record->host);

	return host && host_all(host)->count + host_others(host) > 0;
}

void window_add(struct window *window, const struct record *record, bool is_judged)
{
	struct intake *intake = &window->intake;

	if (!is_stranger(intake->leader, record))
		intake_add_within(intake, record,
				  is_judged ? intake->fleet.scope : SCOPE_CALLBACKS);
}

void window_conclude(struct window *window, bool is_wary, struct verdict *verdict)
{
	const struct fleet *fleet = &window->intake.fleet;

	for (size_t i = 0; i < fleet->host_count; i++) {
		struct host *host = fleet->hosts[i];

		host->of_trace = fleet_host_named(&window->intake.leader->fleet, host->name);
		host->is_wary = is_wary && host->of_trace;
	}
	findings_conclude(fleet, &window->intake.replicas, verdict);
}
