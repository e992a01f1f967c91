#include "collector/sinks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"
#include "collector/console.h"
#include "collector/sorting.h"
#include "diagnose/addresses.h"

#define LEFT_OUT_WARNED 100
/* A provider that once tried its URL with a GET must not pass for a browser for ever. */
#define VISITORS_KEPT_US HOUR_US

extern const struct sink sink_earlier;
extern const struct sink sink_diagnosis, sink_metrics, sink_database, sink_unseen, sink_table,
	sink_json, sink_live, sink_top, sink_summary;

/*
 * Every sink, in the order in which they are called. The metrics come before the database, so that
 * an address in use leaves no new file behind. The sinks that print come last, so that the database
 * is complete before they wait for a slow reader, and the summary is the last thing printed.
 */
static const struct sink *const all_sinks[] = {
	&sink_earlier, &sink_diagnosis, &sink_metrics, &sink_database, &sink_unseen,
	&sink_table,   &sink_json,	&sink_live,    &sink_top,      &sink_summary,
};

struct open_sink {
	const struct sink *sink;
	void *state;
};

struct sinks {
	const struct collector_settings *settings;
	enum scope scope;
	struct sorting sorting;
	int64_t requests;
	int64_t left_out, left_out_told; /* by --callbacks-only; and as far as records have said */
	struct addresses visitors;
	int64_t visitors_since_mono_us;
	int64_t covered_from_at, covered_to_at, stated_to_at;
	bool has_gap;
	struct record clock; /* the latest */
	size_t count;
	struct open_sink list[ARRAY_SIZE(all_sinks)];
};

/* Calls an optional function of struct sink on each sink that has it. */
#define CALL_EACH(sinks, function, ...)                                                            \
	do {                                                                                       \
		for (size_t i = 0; i < (sinks)->count; i++)                                        \
			if ((sinks)->list[i].sink->function)                                       \
				(sinks)->list[i].sink->function((sinks)->list[i].state,            \
								##__VA_ARGS__);                    \
	} while (0)

static bool is_wanted(const struct sink *sink, const struct collector_settings *settings)
{
	return !sink->is_wanted || sink->is_wanted(settings);
}

struct sinks *sinks_open(struct sink_setup *setup)
{
	struct sinks *sinks = memory_checked(calloc(1, sizeof(*sinks)));

	sinks->settings = setup->settings;
	sinks->scope = setup->settings->all_requests ? SCOPE_ALL
		       : setup->settings->path_count ? SCOPE_CALLBACKS
						     : SCOPE_UNRECOGNISED;
	sinks->covered_from_at = sinks->covered_to_at = NUMBER_NULL;
	sinks->visitors_since_mono_us = time_now_us(CLOCK_MONOTONIC);
	setup->scope = &sinks->scope;
	for (size_t i = 0; i < ARRAY_SIZE(all_sinks); i++)
		setup->is_verdict_shown |=
			all_sinks[i]->shows_verdict && is_wanted(all_sinks[i], setup->settings);
	for (size_t i = 0; i < ARRAY_SIZE(all_sinks); i++) {
		const struct sink *sink = all_sinks[i];

		if (!is_wanted(sink, setup->settings))
			continue;

		void *state = sink->open(setup);

		if (!state) {
			sinks_close(sinks);
			return NULL;
		}
		sinks->list[sinks->count++] = (struct open_sink){sink, state};
	}
	return sinks;
}

bool sinks_start(struct sinks *sinks)
{
	for (size_t i = 0; i < sinks->count; i++) {
		const struct open_sink *each = &sinks->list[i];

		if (each->sink->start && !each->sink->start(each->state))
			return false;
	}
	return true;
}

void sinks_begin(struct sinks *sinks)
{
	CALL_EACH(sinks, begin);
}

void sinks_init_record(const struct sinks *sinks, struct record *record, enum record_type type)
{
	record_init(record, type);
	snprintf(record->host, sizeof(record->host), "%s", sinks->settings->host);
}

static void deliver(struct sinks *sinks, const struct record *record, bool to_judges,
		    bool to_keepers)
{
	for (size_t i = 0; i < sinks->count; i++)
		if (sinks->list[i].sink->keeps_records ? to_keepers : to_judges)
			sinks->list[i].sink->add(sinks->list[i].state, record);
}

/* Gives an earlier request, now known as a callback, to the sinks that passed it over. */
static void reconsider(struct sinks *sinks)
{
	struct record earlier;

	if (sinks->scope == SCOPE_UNRECOGNISED) {
		sinks->scope = SCOPE_CALLBACKS;
		CALL_EACH(sinks, narrow);
	}
	while (sorting_take_reconsidered(&sinks->sorting, &earlier))
		deliver(sinks, &earlier, sinks->scope != SCOPE_ALL,
			sinks->settings->callbacks_only);
}

static void add_request(struct sinks *sinks, struct record *record)
{
	if (sorting_sort(&sinks->sorting, record))
		reconsider(sinks);

	bool is_kept =
		!sinks->settings->callbacks_only || scope_has(SCOPE_CALLBACKS, &record->callback);

	sinks->requests++;
	sinks->left_out += !is_kept;
	if (sorter_is_other_traffic(record))
		addresses_add_request(&sinks->visitors, record->callback.peer, false);
	/* No profile knows every notice of its provider. */
	sinks->has_gap |= !is_kept && sorter_looks_like_callback(&record->callback);
	if (!is_kept && sinks->left_out == LEFT_OUT_WARNED && !sinks->sorting.sorter.path_count)
		console_warn(
			"--callbacks-only has left out %d requests, and no callback was recognised; if some are callbacks, give --path or --id",
			LEFT_OUT_WARNED);
	deliver(sinks, record, true, is_kept);
}

/* The requests that --callbacks-only has left out since a record last said so; or null. */
static int64_t take_left_out(struct sinks *sinks)
{
	int64_t count = sinks->left_out - sinks->left_out_told;

	sinks->left_out_told = sinks->left_out;
	return count ? count : NUMBER_NULL;
}

static void state_coverage(struct sinks *sinks, struct record *clock)
{
	clock->clock.covered_from_at = sinks->covered_from_at;
	clock->clock.covered_to_at = sinks->stated_to_at = sinks->covered_to_at;
	clock->clock.other_requests = take_left_out(sinks);
	sinks->clock = *clock;
}

void sinks_add(struct sinks *sinks, const struct record *record)
{
	struct record own = *record;

	if (record->type == RECORD_CALLBACK) {
		add_request(sinks, &own);
		return;
	}
	deliver(sinks, record, true, false);
	if (record->type == RECORD_CLOCK)
		state_coverage(sinks, &own);
	if (record->type == RECORD_CONNECTION && sinks->left_out > sinks->left_out_told)
		own.connection.other_requests = take_left_out(sinks);
	if (record->type == RECORD_CONNECTION &&
	    addresses_sent_other(&sinks->visitors, record->connection.peer))
		own.connection.peer_sent_others = TRUTH_TRUE;
	deliver(sinks, &own, false, true);
}

void sinks_tick(struct sinks *sinks)
{
	int64_t now_mono_us = time_now_us(CLOCK_MONOTONIC);

	if (now_mono_us - sinks->visitors_since_mono_us > VISITORS_KEPT_US) {
		memset(&sinks->visitors, 0, sizeof(sinks->visitors));
		sinks->visitors_since_mono_us = now_mono_us;
	}
	CALL_EACH(sinks, tick);
}

struct open_judge sinks_judge(const struct sinks *sinks)
{
	return (struct open_judge){sinks->scope, &sinks->sorting.sorter};
}

void sinks_show_present(struct sinks *sinks, const struct open_callbacks *open)
{
	struct sink_present present = {.open = open};

	CALL_EACH(sinks, weigh, &present);
	CALL_EACH(sinks, show, &present);
}

void sinks_look(struct sinks *sinks, int64_t servers, int64_t looked_mono_us)
{
	CALL_EACH(sinks, look, servers, looked_mono_us);
}

static void repeat_clock(struct sinks *sinks)
{
	struct record record = sinks->clock;

	if (record.type != RECORD_CLOCK)
		return;
	record.clock.at = time_now_us(CLOCK_REALTIME);
	record.clock.step_us = NUMBER_NULL;
	state_coverage(sinks, &record);
	deliver(sinks, &record, false, true);
}

void sinks_state_coverage(struct sinks *sinks, int64_t gain_us)
{
	if (sinks->covered_to_at > sinks->stated_to_at + gain_us)
		repeat_clock(sinks);
}

void sinks_cover(struct sinks *sinks, int64_t from_at, int64_t to_at)
{
	/* A record has room for one period, so the one that has ended needs its own. */
	if (from_at != sinks->covered_from_at) {
		sinks_state_coverage(sinks, 0);
		sinks->stated_to_at = from_at;
	}
	sinks->covered_from_at = from_at;
	sinks->covered_to_at = to_at;
	CALL_EACH(sinks, cover, from_at, to_at);
}

void sinks_report_losses(struct sinks *sinks)
{
	/* From the last sink to the first, so that stdout's loss precedes the database's. */
	for (size_t i = sinks->count; i--;) {
		const struct sink *sink = sinks->list[i].sink;
		struct sink_loss lost = sink->take_lost ? sink->take_lost(sinks->list[i].state)
							: (struct sink_loss){0};
		struct record record;

		if (!lost.evidence && !lost.other_requests)
			continue;
		sinks_init_record(sinks, &record, RECORD_LOSS);
		record.loss.at = time_now_us(CLOCK_REALTIME);
		record.loss.events = lost.evidence + lost.other_requests;
		record.loss.other_requests = lost.other_requests ?: NUMBER_NULL;
		snprintf(record.loss.where, sizeof(record.loss.where), "%s", sink->loss_where);
		sinks_add(sinks, &record);
		sinks->has_gap |= lost.evidence > 0;
	}
}

bool sinks_take_gap(struct sinks *sinks)
{
	bool has_gap = sinks->has_gap;

	sinks->has_gap = false;
	return has_gap;
}

bool sinks_outlast_stdout(const struct sinks *sinks)
{
	for (size_t i = 0; i < sinks->count; i++)
		if (sinks->list[i].sink->outlasts_stdout)
			return true;
	return false;
}

void sinks_finish(struct sinks *sinks, int64_t started_at, int64_t elapsed_us,
		  int64_t unbound_probes)
{
	struct sink_ending ending = {.elapsed_us = elapsed_us};
	struct summary *summary = &ending.summary.summary;

	if (sinks->left_out > sinks->left_out_told)
		repeat_clock(sinks);
	CALL_EACH(sinks, flush);
	sinks_report_losses(sinks);
	sinks_init_record(sinks, &ending.summary, RECORD_SUMMARY);
	summary->at = time_now_us(CLOCK_REALTIME);
	summary->started_at = started_at;
	summary->unbound_probes = unbound_probes;
	summary->covered_from_at = sinks->covered_from_at;
	summary->covered_to_at = sinks->covered_to_at;
	CALL_EACH(sinks, conclude, &ending);
	summary->other_requests = sinks->requests - summary->callbacks;
	CALL_EACH(sinks, finish, &ending);
}

void sinks_close(struct sinks *sinks)
{
	if (!sinks)
		return;
	CALL_EACH(sinks, close);
	free(sinks);
}
