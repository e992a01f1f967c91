#include "timeline/model/spans.h"

#include <string.h>

#include "timeline/model/stamp.h"

static void remove_items(struct spans *spans, unsigned first, unsigned count)
{
	spans->count -= count;
	memmove(&spans->items[first], &spans->items[first + count],
		(spans->count - first) * sizeof(struct span));
}

static uint64_t pause_after(const struct span *span)
{
	return span[1].from_mono_ns - span->to_mono_ns;
}

static void merge_closest(struct spans *spans)
{
	struct span *first = spans->items;

	for (struct span *span = first; span + 1 < spans->items + spans->count; span++)
		if (pause_after(span) < pause_after(first))
			first = span;
	first->to_mono_ns = first[1].to_mono_ns;
	first->length_ns += first[1].length_ns;
	remove_items(spans, first + 1 - spans->items, 1);
}

void spans_open(struct spans *spans, uint64_t mono_ns)
{
	if (!spans->open_mono_ns)
		spans->open_mono_ns = later(
			mono_ns, spans->count ? spans->items[spans->count - 1].to_mono_ns : 0);
}

void spans_close(struct spans *spans, uint64_t mono_ns)
{
	uint64_t from_mono_ns = spans->open_mono_ns;

	spans->open_mono_ns = 0;
	if (!from_mono_ns || mono_ns <= from_mono_ns)
		return;
	if (spans->count == SPANS_MAX)
		merge_closest(spans);
	spans->items[spans->count++] = (struct span){from_mono_ns, mono_ns, mono_ns - from_mono_ns};
}

uint64_t spans_within(const struct spans *spans, uint64_t from_mono_ns, uint64_t to_mono_ns)
{
	uint64_t sum_ns =
		overlap_ns(or_never(spans->open_mono_ns), NEVER, from_mono_ns, to_mono_ns);

	for (const struct span *span = spans->items; span < spans->items + spans->count; span++) {
		unsigned __int128 shared_ns =
			overlap_ns(span->from_mono_ns, span->to_mono_ns, from_mono_ns, to_mono_ns);

		sum_ns += shared_ns * span->length_ns / (span->to_mono_ns - span->from_mono_ns);
	}
	return sum_ns;
}

uint64_t spans_start_of(const struct spans *spans, uint64_t mono_ns)
{
	for (const struct span *span = spans->items; span < spans->items + spans->count; span++)
		if (span->from_mono_ns <= mono_ns && mono_ns <= span->to_mono_ns)
			return span->from_mono_ns;
	return earlier(mono_ns, or_never(spans->open_mono_ns));
}

void spans_forget(struct spans *spans, uint64_t mono_ns)
{
	unsigned count = 0;

	while (count < spans->count && spans->items[count].to_mono_ns < mono_ns)
		count++;
	remove_items(spans, 0, count);
}
