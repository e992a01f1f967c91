/*
 * Serves one page, and checks of health, to scrapers that may be slow or hostile. libevent's own
 * HTTP server bounds neither its connections nor their rate, and both would be paid for by the
 * tracer's loop.
 */
#pragma once

#include <stddef.h>
#include <stdio.h>

#include "metrics/health.h"

struct event_base;
struct metrics_server;

typedef void metrics_page_writer(void *context, FILE *out);
/* Returns NULL, or one line that says why the check fails. */
typedef const char *metrics_checker(void *context, enum health_check check);

struct metrics_server *metrics_server_open(struct event_base *base, const char *address,
					   metrics_page_writer *write_page, void *context,
					   char *error, size_t error_size);
/* Adds /healthz and /readyz. The checker gets the page writer's context. */
void metrics_server_check(struct metrics_server *server, metrics_checker *checker);
void metrics_server_close(struct metrics_server *server);
