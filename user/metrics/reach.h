/* The Prometheus metrics of `probe`. docs/monitoring.md lists them. */
#pragma once

#include <stddef.h>

#include "reach/sample.h"

struct reach_metrics;

/*
 * Like metrics_open, but serves from a thread of its own, which takes no signals, so the caller
 * may block in a transfer. The `target` label is `url` without its credentials and query.
 */
struct reach_metrics *reach_metrics_open(const char *address, const char *url, char *error,
					 size_t error_size);
void reach_metrics_add(struct reach_metrics *metrics, const struct reach_sample *sample);
/* Takes NULL. */
void reach_metrics_close(struct reach_metrics *metrics);
