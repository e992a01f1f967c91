/* Callbacks as OTLP/HTTP traces, in the JSON encoding. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>
#include <yajl/yajl_tree.h>

#include "base/array.h"
#include "base/text.h"
#include "export/export.h"
#include "record/fields.h"
#include "record/json.h"
#include "record/judge.h"
#include "record/names.h"
#include "record/spans.h"

enum {
	SPAN_KIND_INTERNAL = 1,
	SPAN_KIND_SERVER = 2,
	STATUS_CODE_ERROR = 2
};

/* A span's id is a hash of its callback's id and one of these, so a resent span is the same. */
enum span_slot {
	SLOT_ROOT,
	SLOT_HANDLED,
	SLOT_VISIBLE,
	SLOT_HOP = 100,
	SLOT_SEGMENT = 200
};

/* Columns that OpenTelemetry has a name for. The others are "hooklag." and the column. */
static const struct {
	const char *column, *attribute;
} conventions[] = {
	{"method", "http.request.method"},
	{"path", "url.path"},
	{"status", "http.response.status_code"},
	{"pid", "process.pid"},
};

struct spans {
	FILE *out;
	const struct record *record;
	XXH128_hash_t trace_id;
	int count;
};

struct otlp_span {
	unsigned slot;
	const char *name;
	int64_t start_at, end_at;
	const char *error;
	/* Its attributes are these fields of `base`. */
	const struct field_table *fields;
	const void *base;
};

static XXH128_hash_t trace_id(const struct callback *callback)
{
	if (!*callback->event_id)
		return XXH3_128bits(callback->id, strlen(callback->id));
	return XXH3_128bits_withSeed(callback->event_id, strlen(callback->event_id),
				     XXH3_64bits(callback->provider, strlen(callback->provider)));
}

static uint64_t span_id(const struct callback *callback, unsigned slot)
{
	/* Small seeds would cancel against the bytes of short ids, so the id is the seed. */
	uint64_t seed = XXH3_64bits(callback->id, strlen(callback->id));

	return XXH3_64bits_withSeed(&slot, sizeof(slot), seed) | 1;
}

static void print_key(FILE *out, const struct field *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++) {
		if (!strcmp(field->column, conventions[i].column)) {
			fputs(conventions[i].attribute, out);
			return;
		}
	}
	fprintf(out, "hooklag.%s", field->column);
}

static void print_attribute(FILE *out, const struct field *field, const char *value)
{
	fputs("{\"key\":\"", out);
	print_key(out, field);
	fputs("\",\"value\":{", out);
	if (field->kind == FIELD_INTEGER) {
		fprintf(out, "\"intValue\":\"%s\"", value);
	} else if (field->kind == FIELD_DECIMAL) {
		fprintf(out, "\"doubleValue\":%s", value);
	} else if (field->kind == FIELD_TRUTH) {
		fprintf(out, "\"boolValue\":%s", value);
	} else {
		fputs("\"stringValue\":", out);
		json_print_text(out, value);
	}
	fputs("}}", out);
}

static void print_attributes(FILE *out, const struct field_table *fields, const void *base)
{
	const char *separator = "";

	fputs(",\"attributes\":[", out);
	for (size_t i = 0; i < fields->count; i++) {
		const struct field *field = &fields->fields[i];
		char buffer[FIELD_FORMAT_SIZE];
		const char *value = field_format(field, base, buffer);

		/* Segments are spans of their own. */
		if (!value || (field->group && !strcmp(field->group, "ms")))
			continue;
		fputs(separator, out);
		print_attribute(out, field, value);
		separator = ",";
	}
	putc(']', out);
}

static void print_span(struct spans *spans, const struct otlp_span *span)
{
	const struct callback *callback = &spans->record->callback;
	FILE *out = spans->out;

	if (span->start_at <= 0 || span->end_at == NUMBER_NULL)
		return;
	fprintf(out,
		"%s{\"traceId\":\"%016" PRIx64 "%016" PRIx64 "\",\"spanId\":\"%016" PRIx64 "\"",
		spans->count++ ? "," : "", spans->trace_id.high64, spans->trace_id.low64,
		span_id(callback, span->slot));
	if (span->slot != SLOT_ROOT)
		fprintf(out, ",\"parentSpanId\":\"%016" PRIx64 "\"", span_id(callback, SLOT_ROOT));
	fputs(",\"name\":", out);
	json_print_text(out, span->name);
	fprintf(out,
		",\"kind\":%d,\"startTimeUnixNano\":\"%" PRId64 "000\""
		",\"endTimeUnixNano\":\"%" PRId64 "000\"",
		span->slot == SLOT_ROOT ? SPAN_KIND_SERVER : SPAN_KIND_INTERNAL, span->start_at,
		span->end_at > span->start_at ? span->end_at : span->start_at);
	if (span->fields)
		print_attributes(out, span->fields, span->base);
	if (span->error)
		fprintf(out, ",\"status\":{\"code\":%d,\"message\":\"%s\"}", STATUS_CODE_ERROR,
			span->error);
	putc('}', out);
}

static const char *callback_error(const struct callback *callback)
{
	if (callback->outcome != OUTCOME_ANSWERED)
		return outcome_names[callback->outcome];
	return judge_is_unacked(callback) ? "not acknowledged" : NULL;
}

static int64_t end_at(const struct callback *callback)
{
	if (callback->arrived_at == NUMBER_NULL || callback->total_us == NUMBER_NULL)
		return callback->arrived_at;
	return callback->arrived_at + callback->total_us;
}

static int64_t known_or(int64_t at, int64_t other_at)
{
	return at != NUMBER_NULL ? at : other_at;
}

static void print_hop(struct spans *spans, unsigned index)
{
	const struct callback *callback = &spans->record->callback;
	const struct hop *hop = &callback->hops[index];
	/* A kept-alive connection may have been accepted long before this request. */
	int64_t start_at =
		hop->accepted_at >= callback->arrived_at ? hop->accepted_at : hop->read_at;
	bool stamped = start_at != NUMBER_NULL;
	char name[sizeof(hop->name) + sizeof(hop->address) + 16];

	snprintf(name, sizeof(name), "%s %s", hop->role ? role_names[hop->role] : "hop",
		 *hop->name ? hop->name : hop->address);
	/* A try that was refused has no stamp, and shows as an instant at the callback's start. */
	start_at = known_or(start_at, callback->arrived_at);
	print_span(spans,
		   &(struct otlp_span){
			   SLOT_HOP + index, name, start_at,
			   known_or(hop->replied_at, stamped ? end_at(callback) : start_at),
			   hop->result == HOP_ANSWERED ? NULL : hop_result_names[hop->result],
			   &hop_fields, hop});
}

static void print_request(struct spans *spans)
{
	const struct callback *callback = &spans->record->callback;
	struct span segments[SEGMENT_COUNT];
	size_t count = spans_lay_out(callback, segments);
	char name[RECORD_NAME_SIZE + 16];

	/* Back ends index span names, so a sender's path stays out of them. */
	snprintf(name, sizeof(name), "callback%s%s", *callback->provider ? " " : "",
		 callback->provider);
	print_span(spans, &(struct otlp_span){SLOT_ROOT, name, callback->arrived_at,
					      end_at(callback), callback_error(callback),
					      &record_fields[RECORD_CALLBACK], spans->record});
	if (callback->arrived_at == NUMBER_NULL)
		return;
	for (unsigned i = 0; i < callback->hop_count; i++)
		print_hop(spans, i);
	for (const struct span *segment = segments; segment < segments + count; segment++) {
		int64_t start_at = callback->arrived_at + segment->start_us;

		print_span(spans, &(struct otlp_span){.slot = SLOT_SEGMENT + segment->segment,
						      .name = segment_names[segment->segment],
						      .start_at = start_at,
						      .end_at = start_at + segment->duration_us});
	}
}

static void print_later_work(struct spans *spans, unsigned marks)
{
	const struct callback *callback = &spans->record->callback;
	int64_t entered_at = known_or(callback->received_at, callback->arrived_at);

	if (marks ? marks & 1U << MARK_HANDLED : callback->handled_by == HANDLED_BY_PROBE)
		print_span(spans, &(struct otlp_span){.slot = SLOT_HANDLED,
						      .name = "until handled",
						      .start_at = entered_at,
						      .end_at = callback->handled_at});
	if (!marks || marks & 1U << MARK_VISIBLE)
		print_span(spans, &(struct otlp_span){.slot = SLOT_VISIBLE,
						      .name = "until visible",
						      .start_at = entered_at,
						      .end_at = callback->visible_at});
}

static void add_callback(struct export *export, const struct record *record, unsigned marks)
{
	struct spans spans = {export->batch, record, trace_id(&record->callback), 0};
	FILE *out = export->batch;

	fputs(export->batched ? "," : "{\"resourceSpans\":[", out);
	fputs("{\"resource\":{\"attributes\":[{\"key\":\"service.name\",\"value\":{\"stringValue\":",
	      out);
	json_print_text(out, export->options->service);
	fputs("}},{\"key\":\"host.name\",\"value\":{\"stringValue\":", out);
	json_print_text(out, *record->host ? record->host : "unknown");
	fputs("}}]},\"scopeSpans\":[{\"scope\":{\"name\":\"hooklag\",\"version\":\"" HOOKLAG_VERSION
	      "\"},\"spans\":[",
	      out);
	if (!marks)
		print_request(&spans);
	print_later_work(&spans, marks);
	fputs("]}]}", out);
}

static void end_request(struct export *export)
{
	fputs("]}", export->batch);
}

static void count_rejected(struct export *export, const char *answer)
{
	yajl_val tree = yajl_tree_parse(answer, NULL, 0);
	yajl_val count = yajl_tree_get(
		tree, (const char *[]){"partialSuccess", "rejectedSpans", NULL}, yajl_t_any);
	yajl_val message = yajl_tree_get(
		tree, (const char *[]){"partialSuccess", "errorMessage", NULL}, yajl_t_string);
	/* Protobuf's JSON lets a 64-bit integer be a string or a number. */
	const char *digits = YAJL_IS_NUMBER(count) ? count->u.number.r : YAJL_GET_STRING(count);
	long long rejected = digits ? strtoll(digits, NULL, 10) : 0;

	if (rejected > 0) {
		export->rejected_spans += rejected;
		export->options->courier.complain(
			"the receiver rejected %lld spans, which are not sent again: %s", rejected,
			message ? TEXT_SAFE(message->u.string) : "it gave no reason");
	}
	yajl_tree_free(tree);
}

static bool worth_retrying(long status, const char *answer)
{
	(void)answer;
	return status == 429 || (status >= 502 && status <= 504);
}

static const struct courier_protocol protocol = {
	.content_type = "Content-Type: application/json",
	.worth_retrying = worth_retrying,
	.default_path = "/v1/traces",
};

const struct export_format export_otlp = {
	.name = "otlp",
	.protocol = &protocol,
	.batch_callbacks = 200, /* about 1 MB; receivers commonly take 4 MB */
	.add = add_callback,
	.end_batch = end_request,
	.read_answer = count_rejected,
};
