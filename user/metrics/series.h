/* The counters, gauges and histograms of `trace`, with no I/O but the writing of their page. */
#pragma once

#include <stdio.h>

#include "record/earlier.h"
#include "record/open.h"
#include "record/sorter.h"

struct series;

/* `host` becomes a label of every sample. */
struct series *series_new(const char *host, enum scope scope);
void series_free(struct series *series);

void series_add(struct series *series, const struct record *record);
void series_see_open(struct series *series, const struct open_callbacks *open,
		     const struct earlier_requests *earlier);

/*
 * From now on only callbacks count. What was counted of requests returns to zero, which Prometheus
 * takes as it takes a restart.
 */
void series_narrow(struct series *series);

/* Writes Prometheus's text format. The context is the series. */
void series_write_page(void *context, FILE *out);
