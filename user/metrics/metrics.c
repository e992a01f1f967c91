#include "metrics/metrics.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/time.h"
#include "metrics/exposition.h"
#include "metrics/series.h"
#include "metrics/server.h"

struct metrics {
	struct series *series;
	struct metrics_server *server;
	char host[RECORD_HOST_SIZE];
	const struct store_health *database; /* or NULL */
	bool is_wide;
	int64_t servers, looked_mono_us;
};

static void write_page(void *context, FILE *out)
{
	const struct metrics *metrics = context;
	const struct store_health *database = metrics->database;
	struct exposition page = {out, "host", metrics->host, NULL};

	series_write_page(metrics->series, out);
	exposition_family(&page, "traced_servers", "gauge",
			  "Network namespaces in which a traced server listens now.");
	exposition_sample(&page, LABELS("netns", metrics->is_wide ? "any" : "one"),
			  metrics->servers);
	if (!database)
		return;
	exposition_gauge(&page, "database_failing", "1 while records cannot be stored.",
			 database->is_failing, 1);
	/* A counter would not show damage that was found at the start: it would never increase. */
	exposition_gauge(
		&page, "database_fault_age_seconds",
		"Since the database was last found deleted, cut short, restored or damaged.",
		database->fault_mono_us ? time_now_us(CLOCK_MONOTONIC) - database->fault_mono_us
					: NUMBER_NULL,
		1e-6);
}

static const char *check_health(void *context, enum health_check check)
{
	const struct metrics *metrics = context;

	return health_problem(check, time_now_us(CLOCK_MONOTONIC) - metrics->looked_mono_us,
			      metrics->database);
}

struct metrics *metrics_open(struct event_base *base, const char *address, const char *host,
			     enum scope scope, char *error, size_t error_size)
{
	struct metrics *metrics = memory_checked(calloc(1, sizeof(*metrics)));

	snprintf(metrics->host, sizeof(metrics->host), "%s", host);
	metrics->looked_mono_us = time_now_us(CLOCK_MONOTONIC);
	metrics->series = series_new(host, scope);
	metrics->server =
		metrics_server_open(base, address, write_page, metrics, error, error_size);
	if (!metrics->server) {
		metrics_close(metrics);
		return NULL;
	}
	metrics_server_check(metrics->server, check_health);
	return metrics;
}

void metrics_add(void *context, const struct record *record)
{
	struct metrics *metrics = context;

	series_add(metrics->series, record);
}

void metrics_watch_database(struct metrics *metrics, const struct store_health *health)
{
	metrics->database = health;
}

void metrics_widen(struct metrics *metrics)
{
	metrics->is_wide = true;
}

void metrics_look(struct metrics *metrics, int64_t servers, int64_t looked_mono_us)
{
	metrics->servers = servers;
	metrics->looked_mono_us = looked_mono_us;
}

void metrics_see_open(struct metrics *metrics, const struct open_callbacks *open,
		      const struct earlier_requests *earlier)
{
	series_see_open(metrics->series, open, earlier);
}

void metrics_narrow(struct metrics *metrics)
{
	series_narrow(metrics->series);
}

void metrics_close(struct metrics *metrics)
{
	if (!metrics)
		return;
	if (metrics->server)
		metrics_server_close(metrics->server);
	series_free(metrics->series);
	free(metrics);
}
