#include "timeline/model/arrivals.h"

#include <stdlib.h>

#include "timeline/model/limits.h"

static bool covers(const struct arrival *arrival, uint32_t seq)
{
	return seq_ahead(seq, arrival->seq) >= 0 && seq_ahead(arrival->end_seq, seq) > 0;
}

static bool make_room(struct arrivals *arrivals)
{
	if (arrivals->count < arrivals->capacity)
		return true;
	unsigned capacity = arrivals->capacity ? 4 * arrivals->capacity : 2;
	struct arrival *items = capacity <= ARRIVALS_MAX
					? realloc(arrivals->items, capacity * sizeof(*items))
					: NULL;

	if (items) {
		arrivals->items = items;
		arrivals->capacity = capacity;
	}
	return items != NULL;
}

void arrivals_add(struct arrivals *arrivals, const struct arrival *new)
{
	int32_t unread = seq_ahead(new->end_seq, arrivals->floor_seq);

	if (arrivals->has_floor && (unread <= 0 || unread > WINDOW_MAX))
		return;
	/* A run may have holes, so a packet that lies inside one can still be new. */
	for (unsigned i = 0; i < arrivals->count; i++) {
		const struct arrival *old = &arrivals->items[i];

		if (old->first_mono_ns == old->last_mono_ns && covers(old, new->seq) &&
		    covers(old, new->end_seq - 1))
			return;
	}
	arrivals_add_again(arrivals, new);
}

void arrivals_add_again(struct arrivals *arrivals, const struct arrival *new)
{
	if (!arrivals->latest_mono_ns || seq_ahead(new->end_seq, arrivals->end_seq) > 0)
		arrivals->end_seq = new->end_seq;
	arrivals->latest_mono_ns = new->last_mono_ns;
	if (make_room(arrivals)) {
		arrivals->items[arrivals->count++] = *new;
	} else if (arrivals->count) {
		struct arrival *run = &arrivals->items[arrivals->count - 1];

		run->end_seq = arrivals->end_seq;
		run->last_mono_ns = new->last_mono_ns;
	}
}

uint64_t arrivals_of_byte(const struct arrivals *arrivals, uint32_t seq)
{
	for (unsigned i = 0; i < arrivals->count; i++) {
		const struct arrival *arrival = &arrivals->items[i];
		bool is_known =
			arrival->seq == seq || arrival->first_mono_ns == arrival->last_mono_ns;

		if (covers(arrival, seq))
			return is_known ? arrival->first_mono_ns : 0;
	}
	return 0;
}

uint64_t arrivals_through_byte(const struct arrivals *arrivals, uint32_t seq)
{
	bool seen = arrivals->has_floor && seq_ahead(seq, arrivals->floor_seq) < 0;
	uint64_t mono_ns = arrivals->consumed_mono_ns;

	for (unsigned i = 0; i < arrivals->count; i++) {
		const struct arrival *arrival = &arrivals->items[i];

		seen = seen || covers(arrival, seq);
		if (seq_ahead(seq, arrival->seq) >= 0 && arrival->last_mono_ns > mono_ns)
			mono_ns = arrival->last_mono_ns;
	}
	return seen ? mono_ns : 0;
}

uint32_t arrivals_from(const struct arrivals *arrivals, uint32_t seq)
{
	int32_t count = seq_ahead(arrivals->end_seq, seq);

	return arrivals->latest_mono_ns && count > 0 ? count : 0;
}

void arrivals_consume(struct arrivals *arrivals, uint32_t seq)
{
	unsigned kept = 0;

	arrivals->has_floor = true;
	arrivals->floor_seq = seq;
	for (unsigned i = 0; i < arrivals->count; i++) {
		const struct arrival *arrival = &arrivals->items[i];

		if (seq_ahead(arrival->end_seq, seq) > 0)
			arrivals->items[kept++] = *arrival;
		else if (arrival->last_mono_ns > arrivals->consumed_mono_ns)
			arrivals->consumed_mono_ns = arrival->last_mono_ns;
	}
	arrivals->count = kept;
	if (arrivals->capacity == ARRIVALS_MAX)
		arrivals_shrink(arrivals);
}

void arrivals_shrink(struct arrivals *arrivals)
{
	if (arrivals->count)
		return;
	free(arrivals->items);
	arrivals->items = NULL;
	arrivals->capacity = 0;
}

void arrivals_clear(struct arrivals *arrivals)
{
	free(arrivals->items);
	*arrivals = (struct arrivals){0};
}
