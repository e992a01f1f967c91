/* Diagnoses the records as they come, for the running verdict and for the one at the end. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "collector/sink.h"
#include "diagnose/overdue.h"

struct diagnosis_sink {
	struct diagnosis *diagnosis;
	struct diagnosis *fallback; /* of every request; NULL once a callback has been recognised */
	struct running *running;    /* NULL where no sink shows it */
	struct earlier_requests earlier; /* the most that were known to hang at one time */
};

static struct diagnosis *new_diagnosis(const struct sink_setup *setup, enum scope scope)
{
	const char *const *probes = setup->settings->target.probes;
	struct diagnosis *diagnosis = diagnosis_new();

	diagnosis_set_max_offset(diagnosis, setup->settings->max_offset_us);
	diagnosis_set_scope(diagnosis, scope);
	if (!probes[TARGET_DONE] && !probes[TARGET_VISIBLE])
		diagnosis_expect_no_late_ends(diagnosis);
	return diagnosis;
}

static void *open_diagnosis(const struct sink_setup *setup)
{
	struct diagnosis_sink *sink = memory_checked(calloc(1, sizeof(*sink)));

	sink->diagnosis =
		new_diagnosis(setup, *setup->scope == SCOPE_ALL ? SCOPE_ALL : SCOPE_CALLBACKS);
	if (*setup->scope == SCOPE_UNRECOGNISED)
		sink->fallback = new_diagnosis(setup, SCOPE_UNRECOGNISED);
	if (setup->is_verdict_shown)
		sink->running =
			running_new(sink->fallback ?: sink->diagnosis, time_now_us(CLOCK_REALTIME),
				    time_now_us(CLOCK_MONOTONIC));
	return sink;
}

static void add_to_each(struct diagnosis_sink *sink, const struct record *record)
{
	diagnosis_add(sink->diagnosis, record);
	if (sink->fallback)
		diagnosis_add(sink->fallback, record);
	if (sink->running)
		running_add(sink->running, record);
}

/* The other requests that an output has dropped have been judged here already. */
static void add_loss(struct diagnosis_sink *sink, struct record record)
{
	if (judge_lost_only_others(&record.loss))
		return;
	record.loss.events -= judge_lost_others(&record.loss);
	record.loss.other_requests = NUMBER_NULL;
	add_to_each(sink, &record);
}

static void add(void *state, const struct record *record)
{
	if (record->type == RECORD_LOSS)
		add_loss(state, *record);
	else
		add_to_each(state, record);
}

static void narrow(void *state)
{
	struct diagnosis_sink *sink = state;

	if (sink->running)
		running_follow(sink->running, sink->diagnosis);
	diagnosis_free(sink->fallback);
	sink->fallback = NULL;
}

static void weigh(void *state, struct sink_present *present)
{
	struct diagnosis_sink *sink = state;

	if (present->earlier.evidence && present->earlier.count > sink->earlier.count)
		sink->earlier = present->earlier;
	if (sink->running)
		present->running = running_look(sink->running, present->open, &present->earlier,
						time_now_us(CLOCK_MONOTONIC));
}

static void conclude(void *state, struct sink_ending *ending)
{
	const struct diagnosis_sink *sink = state;
	struct summary *summary = &ending->summary.summary;

	diagnosis_conclude(sink->fallback ? sink->fallback : sink->diagnosis, &ending->verdict);
	overdue_recall_earlier(&sink->earlier, &ending->verdict);
	snprintf(summary->verdict, sizeof(summary->verdict), "%s",
		 cause_name(ending->verdict.findings[0].cause));
}

static void close_diagnosis(void *state)
{
	struct diagnosis_sink *sink = state;

	running_free(sink->running);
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
