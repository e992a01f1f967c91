/* Histograms, and Prometheus's text format. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define BUCKETS_MAX 28

struct buckets {
	size_t count;
	int64_t upper_us[BUCKETS_MAX];
};

/* Lags come from two clocks and span retries, so theirs run from an hour early to a day late. */
extern const struct buckets duration_buckets, lag_buckets;

/* The first bound at or above `value_us`; `buckets->count` where there is none. */
size_t buckets_find(const struct buckets *buckets, int64_t value_us);

struct histogram {
	uint64_t in_bucket[BUCKETS_MAX + 1];
	uint64_t count;
	double sum_us;
};

/* Ignores NUMBER_NULL. */
void histogram_add(struct histogram *histogram, const struct buckets *buckets, int64_t value_us);

struct exposition {
	FILE *out;
	const char *label, *label_value; /* on every sample */
	const char *family;
};

/* Names and values in turn. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Starts a family: the samples that follow take its name, after "hooklag_". */
void exposition_family(struct exposition *page, const char *name, const char *type,
		       const char *help);
/* `labels` is LABELS(...) or NULL. */
void exposition_sample(const struct exposition *page, const char *const *labels, double value);
void exposition_histogram(const struct exposition *page, const char *const *labels,
			  const struct histogram *histogram, const struct buckets *buckets);
/* A family of one sample, `value` times `scale`. Nothing is written for NUMBER_NULL. */
void exposition_gauge(struct exposition *page, const char *name, const char *help, int64_t value,
		      double scale);
void exposition_counter(struct exposition *page, const char *name, const char *help,
			uint64_t value);
