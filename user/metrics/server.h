/*
 * Serves one page to scrapers that may be slow or hostile. libevent's own HTTP server bounds
 * neither its connections nor their rate, and both would be paid for by the tracer's loop.
 */
#pragma once

#include <stddef.h>
#include <stdio.h>

struct event_base;
struct metrics_server;

typedef void metrics_page_writer(void *context, FILE *out);

struct metrics_server *metrics_server_open(struct event_base *base, const char *address,
					   metrics_page_writer *write_page, void *context,
					   char *error, size_t error_size);
void metrics_server_close(struct metrics_server *server);
