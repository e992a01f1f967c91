#include "record/fields.h"

#include <string.h>

#include "base/array.h"
#include "base/timestamp.h"
#include "base/utf8.h"
#include "record/names.h"

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are parts of member names */
#define ENTRY(base, member, group, name, column, kind, sets, words) \
	{group, name, column, FIELD_##kind, sets, offsetof(struct base, member), \
	 sizeof(((struct base *)0)->member), words, "\"" name "\":", sizeof(name) - 1}
#define NAMED(member, name, kind, sets) ENTRY(record, member, NULL, name, name, kind, sets, NULL)
#define PLAIN(type, member, kind, sets) NAMED(type.member, #member, kind, sets)
#define MS(type, stem, sets) NAMED(type.stem##_us, #stem "_ms", DECIMAL, sets)
#define WORD(type, member, words, sets) \
	ENTRY(record, type.member, NULL, #member, #member, WORD, sets, words)
#define GROUPED(group, member, name, sets) \
	ENTRY(record, callback.member, group, name, group "_" name, DECIMAL, sets, NULL)
#define SEGMENT(index, name) GROUPED("ms", segment_us[SEGMENT_##index], name, FIELDS_SEGMENTS)
#define LAG(index, name) GROUPED("lag_ms", lag_us[LAG_##index], name, FIELDS_LAGS)
#define PART(index, name) GROUPED("handler_ms", handler_us[HANDLER_##index], name, FIELDS_HANDLER)
#define HOP(member, kind, words) ENTRY(hop, member, NULL, #member, #member, kind, FIELDS_HOPS, words)
#define HOST NAMED(host, "host", TEXT, FIELDS_ID)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A field added here needs a migration in store/schema.c. */
static const struct field callback_fields[] = {
	HOST,
	PLAIN(callback, id, TEXT, FIELDS_ID),
	PLAIN(callback, arrived_at, TIME, FIELDS_ALL),
	MS(callback, total, FIELDS_SEGMENTS),
	SEGMENT(TCP, "tcp"),
	SEGMENT(EDGE_BACKLOG, "edge_backlog"),
	SEGMENT(TLS, "tls"),
	SEGMENT(SENDER, "sender"),
	SEGMENT(EDGE_WAIT, "edge_wait"),
	SEGMENT(UPLOAD, "upload"),
	SEGMENT(PROXY, "proxy"),
	SEGMENT(FAILOVER, "failover"),
	SEGMENT(CONNECT, "connect"),
	SEGMENT(REMOTE, "remote"),
	SEGMENT(APP_BACKLOG, "app_backlog"),
	SEGMENT(APP_WAIT, "app_wait"),
	SEGMENT(DISPATCH, "dispatch"),
	SEGMENT(HANDLER, "handler"),
	SEGMENT(REPLY, "reply"),
	LAG(UPSTREAM, "upstream"),
	LAG(EDGE, "edge"),
	LAG(APP, "app"),
	LAG(HANDLE, "handle"),
	LAG(DELIVERY, "delivery"),
	PLAIN(callback, provider, TEXT, FIELDS_EVENT),
	PLAIN(callback, event_id, TEXT, FIELDS_EVENT),
	PLAIN(callback, event_type, TEXT, FIELDS_EVENT),
	PLAIN(callback, attempt, INTEGER, FIELDS_EVENT),
	PLAIN(callback, peer, TEXT, FIELDS_REQUEST),
	PLAIN(callback, protocol, TEXT, FIELDS_REQUEST),
	PLAIN(callback, method, TEXT, FIELDS_REQUEST),
	PLAIN(callback, path, TEXT, FIELDS_REQUEST),
	PLAIN(callback, status, INTEGER, FIELDS_RESULT),
	PLAIN(callback, acked, TRUTH, FIELDS_RESULT),
	WORD(callback, outcome, outcome_names, FIELDS_RESULT),
	WORD(callback, answered_by, answered_by_names, FIELDS_RESULT),
	WORD(callback, entry, entry_names, FIELDS_RESULT),
	WORD(callback, link, link_names, FIELDS_RESULT),
	WORD(callback, handled_by, handled_by_names, FIELDS_RESULT),
	PART(CPU, "cpu"),
	PART(RUNQUEUE, "runqueue"),
	PART(DOWNSTREAM, "downstream"),
	PART(BLOCKED, "blocked"),
	PLAIN(callback, downstream_peer, TEXT, FIELDS_HANDLER),
	PLAIN(callback, held_by, TEXT, FIELDS_HANDLER),
	MS(callback, idle, FIELDS_TIMES),
	PLAIN(callback, first_byte_at, TIME, FIELDS_TIMES),
	PLAIN(callback, tls_at, TIME, FIELDS_TIMES),
	PLAIN(callback, edge_at, TIME, FIELDS_TIMES),
	PLAIN(callback, received_at, TIME, FIELDS_TIMES),
	PLAIN(callback, replied_at, TIME, FIELDS_TIMES),
	PLAIN(callback, handled_at, TIME, FIELDS_TIMES),
	PLAIN(callback, visible_at, TIME, FIELDS_TIMES),
	PLAIN(callback, paid_at, TIME, FIELDS_TIMES),
	PLAIN(callback, sent_at, TIME, FIELDS_TIMES),
	PLAIN(callback, attempt_sent_at, TIME, FIELDS_TIMES),
};

static const struct field fields_of_hop[] = {
	HOP(role, WORD, role_names),
	HOP(name, TEXT, NULL),
	HOP(pid, INTEGER, NULL),
	HOP(address, TEXT, NULL),
	HOP(result, WORD, hop_result_names),
	HOP(status, INTEGER, NULL),
	HOP(accepted_at, TIME, NULL),
	HOP(read_at, TIME, NULL),
	HOP(replied_at, TIME, NULL),
};

static const struct field connection_fields[] = {
	HOST,
	PLAIN(connection, at, TIME, FIELDS_ALL),
	PLAIN(connection, peer, TEXT, FIELDS_ALL),
	WORD(connection, outcome, connection_outcome_names, FIELDS_ALL),
	PLAIN(connection, count, INTEGER, FIELDS_ALL),
};

static const struct field clock_fields[] = {
	HOST,
	PLAIN(clock, at, TIME, FIELDS_ALL),
	WORD(clock, state, clock_state_names, FIELDS_ALL),
	MS(clock, offset, FIELDS_ALL),
	MS(clock, offset_error, FIELDS_ALL),
	PLAIN(clock, offset_source, TEXT, FIELDS_ALL),
	PLAIN(clock, synced, TRUTH, FIELDS_ALL),
	MS(clock, kernel_offset, FIELDS_ALL),
	MS(clock, max_error, FIELDS_ALL),
	MS(clock, est_error, FIELDS_ALL),
	NAMED(clock.freq_ppb, "freq_ppm", DECIMAL, FIELDS_ALL),
	MS(clock, step, FIELDS_ALL),
	PLAIN(clock, started_at, TIME, FIELDS_ALL),
};

static const struct field mark_fields[] = {
	HOST,
	PLAIN(mark, callback_id, TEXT, FIELDS_ALL),
	WORD(mark, name, mark_names, FIELDS_ALL),
	PLAIN(mark, at, TIME, FIELDS_ALL),
	ENTRY(record, mark.by, NULL, "handled_by", "handled_by", WORD, FIELDS_ALL, handled_by_names),
	WORD(mark, entry, entry_names, FIELDS_ALL),
};

static const struct field loss_fields[] = {
	HOST,
	PLAIN(loss, at, TIME, FIELDS_ALL),
	PLAIN(loss, events, INTEGER, FIELDS_ALL),
	PLAIN(loss, where, TEXT, FIELDS_ALL),
};

static const struct field unseen_fields[] = {
	HOST,
	PLAIN(unseen, at, TIME, FIELDS_ALL),
	WORD(unseen, reason, unseen_reason_names, FIELDS_ALL),
	PLAIN(unseen, process, TEXT, FIELDS_ALL),
	PLAIN(unseen, count, INTEGER, FIELDS_ALL),
};

static const struct field summary_fields[] = {
	HOST,
	PLAIN(summary, at, TIME, FIELDS_ALL),
	PLAIN(summary, started_at, TIME, FIELDS_ALL),
	PLAIN(summary, callbacks, INTEGER, FIELDS_ALL),
	PLAIN(summary, ambiguous, INTEGER, FIELDS_ALL),
	PLAIN(summary, lost_events, INTEGER, FIELDS_ALL),
	PLAIN(summary, unbound_probes, INTEGER, FIELDS_ALL),
	PLAIN(summary, unseen_connections, INTEGER, FIELDS_ALL),
	PLAIN(summary, verdict, TEXT, FIELDS_ALL),
};

#define TABLE(fields) {fields, ARRAY_SIZE(fields)}
const struct field_table record_fields[RECORD_TYPE_COUNT] = {
	[RECORD_CALLBACK] = TABLE(callback_fields),
	[RECORD_CONNECTION] = TABLE(connection_fields),
	[RECORD_CLOCK] = TABLE(clock_fields),
	[RECORD_MARK] = TABLE(mark_fields),
	[RECORD_LOSS] = TABLE(loss_fields),
	[RECORD_UNSEEN] = TABLE(unseen_fields),
	[RECORD_SUMMARY] = TABLE(summary_fields),
};
const struct field_table hop_fields = TABLE(fields_of_hop);
/* clang-format on */

static bool is_enum(const struct field *field)
{
	return field->kind == FIELD_WORD || field->kind == FIELD_TRUTH;
}

int64_t field_number(const struct field *field, const void *base)
{
	const void *place = (const char *)base + field->offset;

	if (!is_enum(field))
		return *(const int64_t *)place;

	unsigned member = *(const unsigned *)place;

	if (!member)
		return NUMBER_NULL;
	return field->kind == FIELD_TRUTH ? member == TRUTH_TRUE : member;
}

void field_set_number(const struct field *field, void *base, int64_t value)
{
	void *place = (char *)base + field->offset;

	if (!is_enum(field))
		*(int64_t *)place = value;
	else if (value == NUMBER_NULL)
		*(unsigned *)place = 0;
	else if (field->kind == FIELD_TRUTH)
		*(unsigned *)place = value ? TRUTH_TRUE : TRUTH_FALSE;
	else
		*(unsigned *)place = (unsigned)value;
}

const char *field_text(const struct field *field, const void *base)
{
	const char *place = (const char *)base + field->offset;

	if (field->kind == FIELD_WORD)
		return field->words[*(const unsigned *)place];
	return *place ? place : NULL;
}

void field_set_text(const struct field *field, void *base, const char *text, size_t length)
{
	if (field->kind == FIELD_WORD)
		field_set_number(field, base, names_find(field->words, text, length));
	else
		utf8_copy((char *)base + field->offset, field->size, text, length);
}

bool field_is_null(const struct field *field, const void *base)
{
	return field->kind == FIELD_TEXT ? !field_text(field, base)
					 : field_number(field, base) == NUMBER_NULL;
}

const char *field_format(const struct field *field, const void *base, char out[FIELD_FORMAT_SIZE])
{
	if (field->kind == FIELD_TEXT || field->kind == FIELD_WORD)
		return field_text(field, base);

	int64_t value = field_number(field, base);

	if (value == NUMBER_NULL)
		return NULL;
	if (field->kind == FIELD_TRUTH)
		return value ? "true" : "false";
	if (field->kind == FIELD_TIME)
		*timestamp_put(out, value) = '\0';
	else if (field->kind == FIELD_DECIMAL)
		*number_put_decimal(out, value) = '\0';
	else
		*number_put_integer(out, value) = '\0';
	return out;
}

void hop_init(struct hop *hop)
{
	hop->role = ROLE_NULL;
	hop->result = HOP_NULL;
	hop->name[0] = hop->address[0] = '\0';
	hop->pid = hop->status = hop->accepted_at = hop->read_at = hop->replied_at = NUMBER_NULL;
}

int64_t record_time(const struct record *record)
{
	switch (record->type) {
	case RECORD_CALLBACK:
		return record->callback.arrived_at;
	case RECORD_CONNECTION:
		return record->connection.at;
	case RECORD_CLOCK:
		return record->clock.at;
	case RECORD_MARK:
		return record->mark.at;
	case RECORD_LOSS:
		return record->loss.at;
	case RECORD_UNSEEN:
		return record->unseen.at;
	default:
		return record->summary.at;
	}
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
