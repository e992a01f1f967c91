#include "metrics/metrics.h"

#include <stdlib.h>

#include "base/memory.h"
#include "metrics/series.h"
#include "metrics/server.h"

struct metrics {
	struct series *series;
	struct metrics_server *server;
};

struct metrics *metrics_open(struct event_base *base, const char *address, const char *host,
			     enum scope scope, char *error, size_t error_size)
{
	struct metrics *metrics = memory_checked(calloc(1, sizeof(*metrics)));

	metrics->series = series_new(host, scope);
	metrics->server = metrics_server_open(base, address, series_write_page, metrics->series,
					      error, error_size);
	if (metrics->server)
		return metrics;
	metrics_close(metrics);
	return NULL;
}

void metrics_add(void *context, const struct record *record)
{
	struct metrics *metrics = context;

	series_add(metrics->series, record);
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
