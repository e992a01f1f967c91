#include "metrics/series.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"
#include "metrics/exposition.h"
#include "metrics/hangs.h"
#include "record/awaited.h"
#include "record/holdups.h"
#include "record/judge.h"
#include "record/names.h"

#define PROVIDERS_MAX 32
#define STATUS_MIN 100
#define STATUS_MAX 599
/* One retry is routine. A third attempt that fails is an event that is not getting through. */
#define REPEATED_ATTEMPT 3

static const char *const loss_places[] = {"kernel",  "table",  "stdout", "database",
					  "skipped", "packet", "other"};

struct provider_series {
	char name[RECORD_NAME_SIZE];
	uint64_t callbacks, unacked;
	struct histogram lag[LAG_COUNT];
};

/* What is counted of the requests that are judged. */
struct judged {
	uint64_t count;
	uint64_t outcomes[OUTCOME_COUNT];
	uint64_t responses[STATUS_MAX + 1][ANSWERED_BY_COUNT];
	uint64_t retries, unacked, repeated_failures, edge_rejections, ambiguous, early;
	struct histogram total, segment[SEGMENT_COUNT];
	double handler_us[HANDLER_PART_COUNT];
	double holdup_us[HOLDUP_COUNT];
	struct histogram downstream[SERVICE_COUNT][EVIDENCE_COUNT];
	uint64_t opaque;
	struct provider_series providers[PROVIDERS_MAX];
	size_t provider_count;
};

struct series {
	char host[RECORD_HOST_SIZE];
	enum scope scope;
	struct judged judged;
	struct hangs hangs;
	uint64_t other_requests;

	uint64_t failed_connections[CONNECTION_OUTCOME_COUNT];
	uint64_t unseen_connections[UNSEEN_REASON_COUNT];
	uint64_t lost[ARRAY_SIZE(loss_places)];
	struct clock_record clock;
	uint64_t clock_steps;

	struct awaited *awaited; /* the context of each is its provider_series, if it was judged */
	uint64_t unmatched_marks;
};

static struct provider_series *find_provider(struct series *series, const char *name)
{
	if (!*name)
		name = "unknown";
	for (size_t i = 0; i < series->judged.provider_count; i++)
		if (!strcmp(series->judged.providers[i].name, name))
			return &series->judged.providers[i];
	if (series->judged.provider_count < PROVIDERS_MAX) {
		series->judged.provider_count++;
		snprintf(series->judged.providers[series->judged.provider_count - 1].name,
			 RECORD_NAME_SIZE, "%s",
			 series->judged.provider_count == PROVIDERS_MAX ? "other" : name);
	}
	return &series->judged.providers[series->judged.provider_count - 1];
}

static void add_mark(struct series *series, const struct mark *mark)
{
	struct awaited_callback before;

	if (mark->name != MARK_RECEIVED && mark->name != MARK_HANDLED)
		return;
	if (!awaited_fold(series->awaited, mark, &before)) {
		series->unmatched_marks++;
		return;
	}

	struct provider_series *provider = before.context;

	if (!provider) {
		if (mark->name == MARK_HANDLED)
			awaited_forget(series->awaited, mark->callback_id);
	} else if (mark->name == MARK_HANDLED) {
		histogram_add(&provider->lag[LAG_HANDLE], &lag_buckets,
			      time_between(before.received_at, mark->at));
		awaited_forget(series->awaited, mark->callback_id);
	} else if (before.received_at == NUMBER_NULL) {
		histogram_add(&provider->lag[LAG_APP], &lag_buckets,
			      time_between(before.edge_at, mark->at));
	}
}

static void add_holdups(struct judged *judged, const struct callback *callback)
{
	for (int i = 0; i < HOLDUP_COUNT; i++)
		if (holdups_us(callback, i) > 0)
			judged->holdup_us[i] += (double)holdups_us(callback, i);
	histogram_add(&judged->downstream[callback->downstream_service][holdups_evidence(callback)],
		      &duration_buckets, holdups_us(callback, HOLDUP_DOWNSTREAM));
}

static struct provider_series *add_callback(struct series *series, const struct callback *callback)
{
	struct provider_series *provider = find_provider(series, callback->provider);
	bool by_edge = callback->answered_by == ANSWERED_BY_EDGE;
	bool failed = judge_is_failure(callback);

	series->judged.count++;
	series->judged.outcomes[callback->outcome]++;
	if (callback->status >= STATUS_MIN && callback->status <= STATUS_MAX)
		series->judged.responses[callback->status][callback->answered_by]++;
	series->judged.retries += callback->attempt > 1;
	series->judged.unacked += failed;
	series->judged.repeated_failures += callback->attempt >= REPEATED_ATTEMPT && failed;
	series->judged.edge_rejections += by_edge && callback->status >= 400;
	series->judged.ambiguous += callback->link == LINK_AMBIGUOUS;
	series->judged.opaque += callback->opaque == TRUTH_TRUE;
	series->judged.early += judge_is_early(callback, JUDGE_MAX_OFFSET_US);

	histogram_add(&series->judged.total, &duration_buckets, callback->total_us);
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		histogram_add(&series->judged.segment[i], &duration_buckets,
			      callback->segment_us[i]);
	for (size_t i = 0; i < HANDLER_PART_COUNT; i++)
		if (callback->handler_us[i] != NUMBER_NULL)
			series->judged.handler_us[i] += callback->handler_us[i];
	add_holdups(&series->judged, callback);
	hangs_add(&series->hangs, callback);
	provider->callbacks++;
	provider->unacked += failed;
	for (size_t i = 0; i < LAG_COUNT; i++)
		histogram_add(&provider->lag[i], &lag_buckets, callback->lag_us[i]);
	return provider;
}

static void add_request(struct series *series, const struct callback *request)
{
	struct provider_series *provider = NULL;

	/* A connection that is timed is still not read, so its failed callbacks go uncounted. */
	if (judge_is_opaque(request) && request->hop_count && request->hops[0].reused != TRUTH_TRUE)
		series->unseen_connections[request->hops[0].reused ? UNSEEN_TLS_UNREADABLE
								   : UNSEEN_TLS_OLDER]++;
	if (scope_has(series->scope, request))
		provider = add_callback(series, request);
	else
		series->other_requests++;
	/* A proxy that answered without trying an app can cause no mark. */
	if (request->handled_at == NUMBER_NULL &&
	    !(request->answered_by == ANSWERED_BY_EDGE && request->hop_count < 2) &&
	    (provider || request->outcome != OUTCOME_ANSWERED))
		awaited_add(series->awaited, request, provider);
}

static void add_count(uint64_t *counter, int64_t count)
{
	if (count > 0)
		*counter += count;
}

static void add_loss(struct series *series, const struct loss *loss)
{
	size_t place = 0;

	while (place < ARRAY_SIZE(loss_places) - 1 && strcmp(loss_places[place], loss->where) != 0)
		place++;
	add_count(&series->lost[place], loss->events);
}

void series_add(struct series *series, const struct record *record)
{
	switch (record->type) {
	case RECORD_CALLBACK:
		add_request(series, &record->callback);
		break;
	case RECORD_MARK:
		add_mark(series, &record->mark);
		break;
	case RECORD_CONNECTION:
		add_count(&series->failed_connections[record->connection.outcome],
			  record->connection.count);
		break;
	case RECORD_UNSEEN:
		add_count(&series->unseen_connections[record->unseen.reason], record->unseen.count);
		break;
	case RECORD_LOSS:
		add_loss(series, &record->loss);
		break;
	case RECORD_CLOCK:
		series->clock = record->clock;
		series->clock_steps += record->clock.step_us != NUMBER_NULL;
		break;
	default:
		break;
	}
}

/* Zeroes are written too, because Prometheus sees no increase in a series' first sample. */
static void write_by_word(struct exposition *page, const char *name, const char *help,
			  const char *label, const char *const *words, const uint64_t *counts,
			  size_t size)
{
	exposition_family(page, name, "counter", help);
	for (size_t i = 1; i < size; i++)
		exposition_sample(page, LABELS(label, words[i]), counts[i]);
}

static void write_responses(struct exposition *page, const struct series *series)
{
	exposition_family(page, "responses_total", "counter", "Final responses to senders.");
	for (int status = STATUS_MIN; status <= STATUS_MAX; status++) {
		for (size_t by = 0; by < ANSWERED_BY_COUNT; by++) {
			char code[8];

			if (!series->judged.responses[status][by])
				continue;
			snprintf(code, sizeof(code), "%d", status);
			exposition_sample(page,
					  LABELS("status", code, "answered_by",
						 by ? answered_by_names[by] : "unknown"),
					  series->judged.responses[status][by]);
		}
	}
}

static void write_counters(struct exposition *page, const struct series *series)
{
	write_by_word(page, "callbacks_total", "Callbacks, by how they ended.", "outcome",
		      outcome_names, series->judged.outcomes, OUTCOME_COUNT);
	exposition_counter(page, "other_requests_total",
			   "Requests on the port that are no callbacks.", series->other_requests);
	write_responses(page, series);
	exposition_counter(page, "retries_total", "Callbacks that were not their event's first.",
			   series->judged.retries);
	exposition_counter(page, "unacknowledged_callbacks_total",
			   "Callbacks whose answer the provider does not take for success.",
			   series->judged.unacked);
	exposition_counter(page, "repeated_failures_total",
			   "Failed callbacks that were their event's third attempt or later.",
			   series->judged.repeated_failures);
	exposition_counter(page, "edge_rejections_total",
			   "Callbacks that a proxy answered by itself with 400 or above.",
			   series->judged.edge_rejections);
	exposition_counter(page, "ambiguous_callbacks_total",
			   "Callbacks that could not be joined to the app's side.",
			   series->judged.ambiguous);
	exposition_counter(page, "opaque_callbacks_total",
			   "Callbacks that were timed from encrypted records, and not read.",
			   series->judged.opaque);
	exposition_counter(page, "early_callbacks_total",
			   "Callbacks that arrived before the sender says that it sent them.",
			   series->judged.early);
	exposition_counter(
		page, "unmatched_marks_total",
		"Marks left out of the lags, because their callback was no longer remembered.",
		series->unmatched_marks);
	write_by_word(page, "failed_connections_total", "Connections that bore no request.",
		      "outcome", connection_outcome_names, series->failed_connections,
		      CONNECTION_OUTCOME_COUNT);
	write_by_word(page, "unseen_connections_total", "Connections that hooklag could not read.",
		      "reason", unseen_reason_names, series->unseen_connections,
		      UNSEEN_REASON_COUNT);
	exposition_family(page, "lost_events_total", "counter", "What hooklag had to drop.");
	for (size_t i = 0; i < ARRAY_SIZE(loss_places); i++)
		exposition_sample(page, LABELS("where", loss_places[i]), series->lost[i]);
}

static void write_durations(struct exposition *page, const struct series *series)
{
	exposition_family(page, "callback_duration_seconds", "histogram",
			  "From a callback's arrival in the kernel to its end.");
	exposition_histogram(page, NULL, &series->judged.total, &duration_buckets);
	exposition_family(page, "segment_duration_seconds", "histogram",
			  "Each segment that a callback went through on this host.");
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		exposition_histogram(page, LABELS("segment", segment_names[i]),
				     &series->judged.segment[i], &duration_buckets);
	exposition_family(page, "handler_seconds_total", "counter",
			  "Where handlers' time went, for those that could be broken down.");
	for (size_t i = 0; i < HANDLER_PART_COUNT; i++)
		exposition_sample(page, LABELS("part", handler_part_names[i]),
				  series->judged.handler_us[i] / 1e6);
}

static void write_holdups(struct exposition *page, const struct judged *judged)
{
	exposition_family(page, "waited_seconds_total", "counter",
			  "What the app waited for during callbacks. The kinds may overlap.");
	for (size_t i = 0; i < HOLDUP_COUNT; i++)
		exposition_sample(page, LABELS("kind", holdup_names[i]),
				  judged->holdup_us[i] / 1e6);
	exposition_family(page, "downstream_duration_seconds", "histogram",
			  "A callback's wait for the service that it waited for longest.");
	for (size_t service = 0; service < SERVICE_COUNT; service++)
		for (size_t evidence = 1; evidence < EVIDENCE_COUNT; evidence++)
			if (judged->downstream[service][evidence].count)
				exposition_histogram(
					page,
					LABELS("service", service_names[service] ?: "other",
					       "evidence", evidence_names[evidence]),
					&judged->downstream[service][evidence], &duration_buckets);
}

static void write_providers(struct exposition *page, const struct series *series)
{
	const struct provider_series *provider,
		*end = series->judged.providers + series->judged.provider_count;

	exposition_family(page, "provider_callbacks_total", "counter", "Callbacks, by sender.");
	for (provider = series->judged.providers; provider < end; provider++)
		exposition_sample(page, LABELS("provider", provider->name), provider->callbacks);
	exposition_family(page, "provider_unacknowledged_callbacks_total", "counter",
			  "Callbacks that failed, by sender.");
	for (provider = series->judged.providers; provider < end; provider++)
		exposition_sample(page, LABELS("provider", provider->name), provider->unacked);
	exposition_family(page, "lag_seconds", "histogram",
			  "Between the stamps of a payment. Negative where two clocks disagree.");
	for (provider = series->judged.providers; provider < end; provider++)
		for (size_t i = 0; i < LAG_COUNT; i++)
			if (provider->lag[i].count)
				exposition_histogram(
					page,
					LABELS("provider", provider->name, "lag", lag_names[i]),
					&provider->lag[i], &lag_buckets);
}

static void write_clock(struct exposition *page, const struct series *series)
{
	const struct clock_record *clock = &series->clock;

	exposition_counter(page, "clock_steps_total", "Jumps of the wall clock.",
			   series->clock_steps);
	if (clock->state == CLOCK_STATE_NULL)
		return;
	exposition_family(page, "clock_state", "gauge", "1 for the state that the clock is in.");
	for (size_t i = 1; i < CLOCK_STATE_COUNT; i++)
		exposition_sample(page, LABELS("state", clock_state_names[i]), clock->state == i);
	exposition_gauge(page, "clock_offset_seconds", "This clock minus the --ntp server's.",
			 clock->offset_us, 1e-6);
	exposition_gauge(page, "clock_offset_error_seconds", "How far that offset may be wrong.",
			 clock->offset_error_us, 1e-6);
	exposition_gauge(page, "clock_synced",
			 "1 unless the kernel calls the clock unsynchronised.",
			 clock->synced ? clock->synced == TRUTH_TRUE : NUMBER_NULL, 1);
	exposition_gauge(page, "clock_max_error_seconds",
			 "The kernel's error bound, which grows until a daemon resets it.",
			 clock->max_error_us, 1e-6);
	exposition_gauge(page, "clock_kernel_offset_seconds",
			 "The correction that the kernel has yet to apply. It does not show drift.",
			 clock->kernel_offset_us, 1e-6);
}

void series_write_page(void *context, FILE *out)
{
	const struct series *series = context;
	struct exposition page = {out, "host", series->host, NULL};

	exposition_family(&page, "build_info", "gauge", "Always 1 while hooklag traces.");
	exposition_sample(&page, LABELS("version", HOOKLAG_VERSION), 1);
	exposition_gauge(
		&page, "judging_all_requests",
		"1 while every request counts as a callback, as it does until one is recognised.",
		series->scope != SCOPE_CALLBACKS, 1);
	hangs_write(&series->hangs, &page);
	write_counters(&page, series);
	write_durations(&page, series);
	write_holdups(&page, &series->judged);
	write_providers(&page, series);
	write_clock(&page, series);
}

void series_see_open(struct series *series, const struct open_callbacks *open,
		     const struct earlier_requests *earlier)
{
	hangs_look(&series->hangs, open, earlier);
}

void series_narrow(struct series *series)
{
	series->scope = SCOPE_CALLBACKS;
	series->other_requests += series->judged.count;
	memset(&series->judged, 0, sizeof(series->judged));
	hangs_narrow(&series->hangs);
	awaited_free(series->awaited);
	series->awaited = awaited_new();
}

struct series *series_new(const char *host, enum scope scope)
{
	struct series *series = memory_checked(calloc(1, sizeof(*series)));

	snprintf(series->host, sizeof(series->host), "%s", host);
	series->scope = scope;
	series->awaited = awaited_new();
	return series;
}

void series_free(struct series *series)
{
	awaited_free(series->awaited);
	free(series);
}
