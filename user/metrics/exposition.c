#include "metrics/exposition.h"

#include "base/time.h"

#define MS MS_US
#define S SECOND_US
#define BUCKETS(...)                                                                               \
	{                                                                                          \
		sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t),                                \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}

const struct buckets duration_buckets = BUCKETS(
	1 * MS, 2500, 5 * MS, 10 * MS, 25 * MS, 50 * MS, 100 * MS, 250 * MS, 500 * MS, 750 * MS,
	1 * S, 1500 * MS, 2 * S, 3 * S, 5 * S, 7500 * MS, 10 * S, 15 * S, 30 * S, 60 * S, 300 * S);
const struct buckets lag_buckets =
	BUCKETS(-3600 * S, -60 * S, -10 * S, -5 * S, -2 * S, -1 * S, 0, 1 * MS, 5 * MS, 25 * MS,
		100 * MS, 250 * MS, 500 * MS, 1 * S, 2 * S, 3 * S, 5 * S, 10 * S, 15 * S, 30 * S,
		60 * S, 120 * S, 300 * S, 900 * S, 3600 * S, 21600 * S, 86400 * S);

size_t buckets_find(const struct buckets *buckets, int64_t value_us)
{
	size_t i = 0;

	while (i < buckets->count && value_us > buckets->upper_us[i])
		i++;
	return i;
}

void histogram_add(struct histogram *histogram, const struct buckets *buckets, int64_t value_us)
{
	if (value_us == NUMBER_NULL)
		return;
	histogram->in_bucket[buckets_find(buckets, value_us)]++;
	histogram->count++;
	histogram->sum_us += value_us;
}

void exposition_family(struct exposition *page, const char *name, const char *type,
		       const char *help)
{
	page->family = name;
	fprintf(page->out, "# HELP hooklag_%s %s\n# TYPE hooklag_%s %s\n", name, help, name, type);
}

static void write_label(FILE *out, char before, const char *name, const char *value)
{
	fprintf(out, "%c%s=\"", before, name);
	for (; *value; value++) {
		if (*value == '\\' || *value == '"' || *value == '\n')
			putc_unlocked('\\', out);
		putc_unlocked(*value == '\n' ? 'n' : *value, out);
	}
	putc_unlocked('"', out);
}

static void write_series(const struct exposition *page, const char *suffix,
			 const char *const *labels)
{
	fprintf(page->out, "hooklag_%s%s", page->family, suffix);
	write_label(page->out, '{', page->label, page->label_value);
	for (; labels && *labels; labels += 2)
		write_label(page->out, ',', labels[0], labels[1]);
}

void exposition_sample(const struct exposition *page, const char *const *labels, double value)
{
	write_series(page, "", labels);
	fprintf(page->out, "} %.15g\n", value);
}

void exposition_histogram(const struct exposition *page, const char *const *labels,
			  const struct histogram *histogram, const struct buckets *buckets)
{
	unsigned long long so_far = 0;

	for (size_t i = 0; i <= buckets->count; i++) {
		so_far += histogram->in_bucket[i];
		write_series(page, "_bucket", labels);
		if (i < buckets->count)
			fprintf(page->out, ",le=\"%g\"} %llu\n", buckets->upper_us[i] / 1e6,
				so_far);
		else
			fprintf(page->out, ",le=\"+Inf\"} %llu\n", so_far);
	}
	write_series(page, "_sum", labels);
	fprintf(page->out, "} %.15g\n", histogram->sum_us / 1e6);
	write_series(page, "_count", labels);
	fprintf(page->out, "} %llu\n", so_far);
}

void exposition_gauge(struct exposition *page, const char *name, const char *help, int64_t value,
		      double scale)
{
	if (value == NUMBER_NULL)
		return;
	exposition_family(page, name, "gauge", help);
	exposition_sample(page, NULL, value * scale);
}

void exposition_counter(struct exposition *page, const char *name, const char *help, uint64_t value)
{
	exposition_family(page, name, "counter", help);
	exposition_sample(page, NULL, value);
}
