#include "record/record.h"

#include <stddef.h>
#include <string.h>

#include "base/array.h"
#include "base/time.h"
#include "record/field_kind.h"

static inline void set_null(void *member, enum field_kind kind)
{
	if (kind == FIELD_TEXT)
		*(char *)member = '\0';
	else if (kind == FIELD_WORD || kind == FIELD_TRUTH)
		*(unsigned *)member = 0;
	else
		*(int64_t *)member = NUMBER_NULL;
}

/* A function for each table, with one store for each field: a loop over the table is slower. */
#define FIELD_TABLE(name, ...)                                                                     \
	static void null_##name(void *fields)                                                      \
	{                                                                                          \
		__VA_ARGS__                                                                        \
	}
#define FIELD_ROW(base, member, group, name, column, kind, sets, words)                            \
	set_null(&((struct base *)fields)->member, kind);
#include "record/field_table.h"

#define TYPE(name, time)                                                                           \
	{                                                                                          \
		null_##name, offsetof(struct record, time)                                         \
	}
static const struct {
	void (*set_null)(void *record);
	size_t time_offset;
} types[] = {
	[RECORD_CALLBACK] = TYPE(callback, callback.arrived_at),
	[RECORD_CONNECTION] = TYPE(connection, connection.at),
	[RECORD_CLOCK] = TYPE(clock, clock.at),
	[RECORD_MARK] = TYPE(mark, mark.at),
	[RECORD_LOSS] = TYPE(loss, loss.at),
	[RECORD_UNSEEN] = TYPE(unseen, unseen.at),
	[RECORD_SUMMARY] = TYPE(summary, summary.at),
};
ARRAY_COVERS(types, RECORD_TYPE_COUNT);

void record_init(struct record *record, enum record_type type)
{
	record->type = type;
	memset(&record->callback, 0, offsetof(struct callback, hops));
	types[type].set_null(record);
}

void hop_init(struct hop *hop)
{
	null_hop(hop);
}

int64_t record_time(const struct record *record)
{
	return *(const int64_t *)((const char *)record + types[record->type].time_offset);
}

void record_compute_lags(struct callback *c)
{
	c->lag_us[LAG_UPSTREAM] = time_between(c->paid_at, c->sent_at);
	c->lag_us[LAG_EDGE] = time_between(c->sent_at, c->edge_at);
	c->lag_us[LAG_APP] = time_between(c->edge_at, c->received_at);
	c->lag_us[LAG_HANDLE] = time_between(c->received_at, c->handled_at);
	c->lag_us[LAG_DELIVERY] = time_between(c->paid_at, c->first_byte_at);
}

bool record_fold_mark(struct callback *callback, const struct mark *mark)
{
	int64_t *stamp = mark->name == MARK_RECEIVED  ? &callback->received_at
			 : mark->name == MARK_HANDLED ? &callback->handled_at
						      : &callback->visible_at;
	/* A probe is better evidence than the read or the response that stood in for it. */
	bool stood_in =
		mark->name == MARK_RECEIVED
			? callback->entry == ENTRY_READ && mark->entry && mark->entry != ENTRY_READ
			: mark->name == MARK_HANDLED &&
				  callback->handled_by == HANDLED_BY_RESPONSE &&
				  mark->by != HANDLED_BY_RESPONSE;

	if (!mark->name || mark->at == NUMBER_NULL || (*stamp != NUMBER_NULL && !stood_in))
		return false;
	*stamp = mark->at;
	if (mark->name == MARK_RECEIVED && mark->entry)
		callback->entry = mark->entry;
	if (mark->name == MARK_HANDLED)
		callback->handled_by = mark->by ?: HANDLED_BY_PROBE;
	if (callback->received_at != NUMBER_NULL && callback->edge_at != NUMBER_NULL)
		callback->lag_us[LAG_APP] = callback->received_at - callback->edge_at;
	if (callback->received_at != NUMBER_NULL && callback->handled_at != NUMBER_NULL)
		callback->lag_us[LAG_HANDLE] = callback->handled_at - callback->received_at;
	return true;
}
