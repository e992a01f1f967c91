/* The Prometheus metrics of `trace` and `probe`. docs/monitoring.md lists them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "record/record.h"

struct event_base;
struct metrics;

/*
 * Binds `address` ("127.0.0.1:9464", "[::1]:9464", ":9464") at once, and serves /metrics while
 * `base` runs. From then on it needs no privilege, and no system calls but accept4, recvfrom,
 * sendto, close and those of malloc and of the loop. On failure, returns NULL with one line of
 * cause and remedy in `error`.
 */
struct metrics *metrics_open(struct event_base *base, const char *address, const char *host,
			     char *error, size_t error_size);
/* Takes records of every type, on the thread that runs `base`. The context is the metrics. */
record_sink metrics_add;
/* Call it before freeing `base`. Takes NULL. */
void metrics_close(struct metrics *metrics);

/* One try of `probe`. What was not reached is NUMBER_NULL or TRUTH_NULL. */
struct probe_sample {
	bool ok; /* the try found no problem */
	int64_t status;
	enum truth chain_ok;
	int64_t dns_us, tcp_us, tls_us, wait_us, total_us;
};

struct probe_metrics;

/*
 * Like metrics_open, but serves from a thread of its own, which takes no signals, so the caller
 * may block in a transfer. The `target` label is `url` without its credentials and query.
 */
struct probe_metrics *probe_metrics_open(const char *address, const char *url, char *error,
					 size_t error_size);
void probe_metrics_add(struct probe_metrics *metrics, const struct probe_sample *sample);
/* Takes NULL. */
void probe_metrics_close(struct probe_metrics *metrics);
