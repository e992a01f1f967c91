#include "metrics/metrics.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/time.h"
#include "metrics/exposition.h"
#include "metrics/server.h"
#include "record/awaited.h"
#include "record/judge.h"
#include "record/names.h"

#define PROVIDERS_MAX 32
#define STATUS_MIN 100
#define STATUS_MAX 599
/* One retry is routine. A third try that fails is an event that is not getting through. */
#define REPEATED_ATTEMPT 3

static const char *const loss_places[] = {"kernel",  "table",  "stdout", "database",
					  "skipped", "packet", "other"};

struct provider_series {
	char name[RECORD_NAME_SIZE];
	uint64_t callbacks;
	struct histogram lag[LAG_COUNT];
};

struct metrics {
	struct metrics_server *server;
	char host[RECORD_HOST_SIZE];

	uint64_t outcomes[OUTCOME_UNFINISHED + 1];
	uint64_t responses[STATUS_MAX + 1][ANSWERED_BY_EDGE + 1];
	uint64_t retries, unacked, repeated_failures, edge_rejections, ambiguous, early;
	struct histogram total, segment[SEGMENT_COUNT];
	double handler_us[HANDLER_PART_COUNT];
	struct provider_series providers[PROVIDERS_MAX];
	size_t provider_count;

	uint64_t failed_connections[CONNECTION_BACKLOG_OVERFLOW + 1];
	uint64_t unseen_connections[UNSEEN_REASON_COUNT];
	uint64_t lost[ARRAY_SIZE(loss_places)];
	struct clock_record clock;
	uint64_t clock_steps;

	struct awaited *awaited; /* the context of each is its provider_series */
	uint64_t unmatched_marks;
};

static struct provider_series *find_provider(struct metrics *metrics, const char *name)
{
	if (!*name)
		name = "unknown";
	for (size_t i = 0; i < metrics->provider_count; i++)
		if (!strcmp(metrics->providers[i].name, name))
			return &metrics->providers[i];
	if (metrics->provider_count < PROVIDERS_MAX) {
		metrics->provider_count++;
		snprintf(metrics->providers[metrics->provider_count - 1].name, RECORD_NAME_SIZE,
			 "%s", metrics->provider_count == PROVIDERS_MAX ? "other" : name);
	}
	return &metrics->providers[metrics->provider_count - 1];
}

static void add_mark(struct metrics *metrics, const struct mark *mark)
{
	struct awaited_callback before;

	if (mark->name != MARK_RECEIVED && mark->name != MARK_HANDLED)
		return;
	if (!awaited_fold(metrics->awaited, mark, &before)) {
		metrics->unmatched_marks++;
		return;
	}

	struct provider_series *provider = before.context;

	if (mark->name == MARK_HANDLED) {
		histogram_add(&provider->lag[LAG_HANDLE], &lag_buckets,
			      time_between(before.received_at, mark->at));
		awaited_forget(metrics->awaited, mark->callback_id);
	} else if (before.received_at == NUMBER_NULL) {
		histogram_add(&provider->lag[LAG_APP], &lag_buckets,
			      time_between(before.edge_at, mark->at));
	}
}

static void add_callback(struct metrics *metrics, const struct callback *callback)
{
	struct provider_series *provider = find_provider(metrics, callback->provider);
	bool by_edge = callback->answered_by == ANSWERED_BY_EDGE;
	bool failed = judge_is_failure(callback);

	metrics->outcomes[callback->outcome]++;
	if (callback->status >= STATUS_MIN && callback->status <= STATUS_MAX)
		metrics->responses[callback->status][callback->answered_by]++;
	metrics->retries += callback->attempt > 1;
	metrics->unacked += failed;
	metrics->repeated_failures += callback->attempt >= REPEATED_ATTEMPT && failed;
	metrics->edge_rejections += by_edge && callback->status >= 400;
	metrics->ambiguous += callback->link == LINK_AMBIGUOUS;
	metrics->early += judge_is_early(callback, JUDGE_MAX_OFFSET_US);

	histogram_add(&metrics->total, &duration_buckets, callback->total_us);
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		histogram_add(&metrics->segment[i], &duration_buckets, callback->segment_us[i]);
	for (size_t i = 0; i < HANDLER_PART_COUNT; i++)
		if (callback->handler_us[i] != NUMBER_NULL)
			metrics->handler_us[i] += callback->handler_us[i];
	provider->callbacks++;
	for (size_t i = 0; i < LAG_COUNT; i++)
		histogram_add(&provider->lag[i], &lag_buckets, callback->lag_us[i]);

	/* A proxy that answered without trying an app leaves nothing to wait for. */
	if (callback->handled_at == NUMBER_NULL && !(by_edge && callback->hop_count < 2))
		awaited_add(metrics->awaited, callback, provider);
}

static void add_count(uint64_t *counter, int64_t count)
{
	if (count > 0)
		*counter += count;
}

static void add_loss(struct metrics *metrics, const struct loss *loss)
{
	size_t place = 0;

	while (place < ARRAY_SIZE(loss_places) - 1 && strcmp(loss_places[place], loss->where) != 0)
		place++;
	add_count(&metrics->lost[place], loss->events);
}

void metrics_add(void *context, const struct record *record)
{
	struct metrics *metrics = context;

	switch (record->type) {
	case RECORD_CALLBACK:
		add_callback(metrics, &record->callback);
		break;
	case RECORD_MARK:
		add_mark(metrics, &record->mark);
		break;
	case RECORD_CONNECTION:
		add_count(&metrics->failed_connections[record->connection.outcome],
			  record->connection.count);
		break;
	case RECORD_UNSEEN:
		add_count(&metrics->unseen_connections[record->unseen.reason],
			  record->unseen.count);
		break;
	case RECORD_LOSS:
		add_loss(metrics, &record->loss);
		break;
	case RECORD_CLOCK:
		metrics->clock = record->clock;
		metrics->clock_steps += record->clock.step_us != NUMBER_NULL;
		break;
	default:
		break;
	}
}

/* Zeroes too: Prometheus cannot see the increase that first brings a series into being. */
static void write_by_word(struct exposition *page, const char *name, const char *help,
			  const char *label, const char *const *words, const uint64_t *counts)
{
	exposition_family(page, name, "counter", help);
	for (size_t i = 1; words[i]; i++)
		exposition_sample(page, LABELS(label, words[i]), counts[i]);
}

static void write_responses(struct exposition *page, const struct metrics *metrics)
{
	exposition_family(page, "responses_total", "counter", "Final responses to senders.");
	for (int status = STATUS_MIN; status <= STATUS_MAX; status++) {
		for (size_t by = 0; by <= ANSWERED_BY_EDGE; by++) {
			char code[8];

			if (!metrics->responses[status][by])
				continue;
			snprintf(code, sizeof(code), "%d", status);
			exposition_sample(page,
					  LABELS("status", code, "answered_by",
						 by ? answered_by_names[by] : "unknown"),
					  metrics->responses[status][by]);
		}
	}
}

static void write_counters(struct exposition *page, const struct metrics *metrics)
{
	write_by_word(page, "callbacks_total", "Callbacks, by how they ended.", "outcome",
		      outcome_names, metrics->outcomes);
	write_responses(page, metrics);
	exposition_counter(page, "retries_total", "Callbacks that were not their event's first.",
			   metrics->retries);
	exposition_counter(page, "unacknowledged_callbacks_total",
			   "Callbacks whose answer the provider does not take for success.",
			   metrics->unacked);
	exposition_counter(page, "repeated_failures_total",
			   "Failed callbacks that were their event's third attempt or later.",
			   metrics->repeated_failures);
	exposition_counter(page, "edge_rejections_total",
			   "Callbacks that a proxy answered by itself with 400 or above.",
			   metrics->edge_rejections);
	exposition_counter(page, "ambiguous_callbacks_total",
			   "Callbacks that could not be joined to the app's side.",
			   metrics->ambiguous);
	exposition_counter(page, "early_callbacks_total",
			   "Callbacks that arrived before the sender says that it sent them.",
			   metrics->early);
	exposition_counter(page, "unmatched_marks_total",
			   "Late stamps left out of the lags, their callback being too far back.",
			   metrics->unmatched_marks);
	write_by_word(page, "failed_connections_total", "Connections that bore no request.",
		      "outcome", connection_outcome_names, metrics->failed_connections);
	write_by_word(page, "unseen_connections_total", "Connections that hooklag could not read.",
		      "reason", unseen_reason_names, metrics->unseen_connections);
	exposition_family(page, "lost_events_total", "counter", "What hooklag had to drop.");
	for (size_t i = 0; i < ARRAY_SIZE(loss_places); i++)
		exposition_sample(page, LABELS("where", loss_places[i]), metrics->lost[i]);
}

static void write_durations(struct exposition *page, const struct metrics *metrics)
{
	exposition_family(page, "callback_duration_seconds", "histogram",
			  "From a callback's arrival in the kernel to its end.");
	exposition_histogram(page, NULL, &metrics->total, &duration_buckets);
	exposition_family(page, "segment_duration_seconds", "histogram",
			  "Each stage that a callback went through on this host.");
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		exposition_histogram(page, LABELS("segment", segment_names[i]),
				     &metrics->segment[i], &duration_buckets);
	exposition_family(page, "handler_seconds_total", "counter",
			  "Where handlers' time went, for those that could be broken down.");
	for (size_t i = 0; i < HANDLER_PART_COUNT; i++)
		exposition_sample(page, LABELS("part", handler_part_names[i]),
				  metrics->handler_us[i] / 1e6);
}

static void write_providers(struct exposition *page, const struct metrics *metrics)
{
	const struct provider_series *provider, *end = metrics->providers + metrics->provider_count;

	exposition_family(page, "provider_callbacks_total", "counter", "Callbacks, by sender.");
	for (provider = metrics->providers; provider < end; provider++)
		exposition_sample(page, LABELS("provider", provider->name), provider->callbacks);
	exposition_family(page, "lag_seconds", "histogram",
			  "Between the stamps of a payment. Negative where two clocks disagree.");
	for (provider = metrics->providers; provider < end; provider++)
		for (size_t i = 0; i < LAG_COUNT; i++)
			if (provider->lag[i].count)
				exposition_histogram(
					page,
					LABELS("provider", provider->name, "lag", lag_names[i]),
					&provider->lag[i], &lag_buckets);
}

static void write_clock(struct exposition *page, const struct metrics *metrics)
{
	const struct clock_record *clock = &metrics->clock;

	exposition_counter(page, "clock_steps_total", "Jumps of the wall clock.",
			   metrics->clock_steps);
	if (clock->state == CLOCK_STATE_NULL)
		return;
	exposition_family(page, "clock_state", "gauge", "1 for the state that the clock is in.");
	for (size_t i = 1; clock_state_names[i]; i++)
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

static void write_page(void *context, FILE *out)
{
	const struct metrics *metrics = context;
	struct exposition page = {out, "host", metrics->host, NULL};

	exposition_family(&page, "build_info", "gauge", "Always 1 while hooklag traces.");
	exposition_sample(&page, LABELS("version", HOOKLAG_VERSION), 1);
	write_counters(&page, metrics);
	write_durations(&page, metrics);
	write_providers(&page, metrics);
	write_clock(&page, metrics);
}

struct metrics *metrics_open(struct event_base *base, const char *address, const char *host,
			     char *error, size_t error_size)
{
	struct metrics *metrics = calloc(1, sizeof(*metrics));

	if (!metrics) {
		snprintf(error, error_size, "cannot serve metrics: out of memory");
		return NULL;
	}
	snprintf(metrics->host, sizeof(metrics->host), "%s", host);
	metrics->server =
		metrics_server_open(base, address, write_page, metrics, error, error_size);
	if (!metrics->server) {
		free(metrics);
		return NULL;
	}
	metrics->awaited = awaited_new();
	return metrics;
}

void metrics_close(struct metrics *metrics)
{
	if (!metrics)
		return;
	metrics_server_close(metrics->server);
	awaited_free(metrics->awaited);
	free(metrics);
}
