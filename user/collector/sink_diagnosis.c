/* Diagnoses the records as they come, for the verdict at the end of the trace. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "collector/sink.h"

struct diagnosis_sink {
	struct diagnosis *diagnosis;
	struct diagnosis *fallback; /* of every request; NULL once a callback has been recognised */
	struct verdict latest;
	int64_t started_at, changed_at;
};

static struct diagnosis *new_diagnosis(const struct sink_setup *setup, enum scope scope)
{
	struct diagnosis *diagnosis = diagnosis_new();

	diagnosis_set_max_offset(diagnosis, setup->settings->max_offset_us);
	diagnosis_set_scope(diagnosis, scope);
	return diagnosis;
}

static void *open_diagnosis(const struct sink_setup *setup)
{
	struct diagnosis_sink *sink = memory_checked(calloc(1, sizeof(*sink)));

	sink->started_at = sink->changed_at = time_now_us(CLOCK_REALTIME);
	sink->latest.findings[0].cause = CAUSE_NO_TRAFFIC;
	sink->diagnosis =
		new_diagnosis(setup, *setup->scope == SCOPE_ALL ? SCOPE_ALL : SCOPE_CALLBACKS);
	if (*setup->scope == SCOPE_UNRECOGNISED)
		sink->fallback = new_diagnosis(setup, SCOPE_UNRECOGNISED);
	return sink;
}

static void add(void *state, const struct record *record)
{
	struct diagnosis_sink *sink = state;

	diagnosis_add(sink->diagnosis, record);
	if (sink->fallback)
		diagnosis_add(sink->fallback, record);
}

static void narrow(void *state)
{
	struct diagnosis_sink *sink = state;

	diagnosis_free(sink->fallback);
	sink->fallback = NULL;
}

static void weigh(void *state, struct sink_present *present)
{
	struct diagnosis_sink *sink = state;
	enum cause before = sink->latest.findings[0].cause;

	diagnosis_conclude(sink->fallback ? sink->fallback : sink->diagnosis, &sink->latest);

	bool is_new = sink->latest.findings[0].cause != before;

	if (is_new)
		sink->changed_at = present->open->at;
	present->running = (struct running_verdict){&sink->latest, "", sink->started_at,
						    sink->changed_at, is_new};
}

static void conclude(void *state, struct sink_ending *ending)
{
	const struct diagnosis_sink *sink = state;
	struct summary *summary = &ending->summary.summary;

	diagnosis_conclude(sink->fallback ? sink->fallback : sink->diagnosis, &ending->verdict);
	snprintf(summary->verdict, sizeof(summary->verdict), "%s",
		 cause_name(ending->verdict.findings[0].cause));
}

static void close_diagnosis(void *state)
{
	struct diagnosis_sink *sink = state;

	diagnosis_free(sink->fallback);
	diagnosis_free(sink->diagnosis);
	free(sink);
}

const struct sink sink_diagnosis = {
	.open = open_diagnosis,
	.add = add,
	.narrow = narrow,
	.weigh = weigh,
	.conclude = conclude,
	.close = close_diagnosis,
};
