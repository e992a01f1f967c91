/* The Prometheus metrics of `trace`. docs/monitoring.md lists them. */
#pragma once

#include <stddef.h>

#include "record/earlier.h"
#include "record/open.h"
#include "record/sorter.h"
#include "store/write/health.h"

struct event_base;
struct metrics;

/*
 * Binds `address` ("127.0.0.1:9464", "[::1]:9464", ":9464") at once, and serves /metrics while
 * `base` runs. From then on it needs no privilege, and no system calls but accept4, recvfrom,
 * sendto, close and those of malloc and of the loop. On failure, returns NULL with one line of
 * cause and remedy in `error`.
 */
struct metrics *metrics_open(struct event_base *base, const char *address, const char *host,
			     enum scope scope, char *error, size_t error_size);
/* Takes records of every type, on the thread that runs `base`. The context is the metrics. */
record_sink metrics_add;
/* Adds the database's gauges to the page. `health` is read at each scrape. */
void metrics_watch_database(struct metrics *metrics, const struct store_health *health);
/* Says that the servers may be in any network namespace. */
void metrics_widen(struct metrics *metrics);
/* Takes what the attacher found at its latest look at the traced ports. */
void metrics_look(struct metrics *metrics, int64_t servers, int64_t looked_mono_us);
/* Takes what is open now. The page shows it until the next call. */
void metrics_see_open(struct metrics *metrics, const struct open_callbacks *open,
		      const struct earlier_requests *earlier);
/* As series_narrow. */
void metrics_narrow(struct metrics *metrics);
/* Call it before freeing `base`. Takes NULL. */
void metrics_close(struct metrics *metrics);
