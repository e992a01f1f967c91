/* Callbacks as OTLP/HTTP traces, in the JSON encoding. */
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/json.h"
#include "export/export.h"
#include "export/otlp_answer.h"
#include "provider/event_key.h"
#include "record/fields.h"
#include "record/judge.h"
#include "record/names.h"
#include "record/spans.h"

/* A prefix, a group's name and a field's name. */
#define ATTRIBUTE_KEY_SIZE (3 * FIELD_KEY_SIZE)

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
	{"container", "container.name"},
	{"container_id", "container.id"},
	{"pod", "k8s.pod.name"},
	{"pod_namespace", "k8s.namespace.name"},
};

struct spans {
	struct json *json;
	const struct record *record;
	char trace_id[33];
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

/* Back ends hold these ids. An event with no type keeps the id that 0.1.0 gave it. */
static XXH128_hash_t trace_id(const struct callback *callback)
{
	struct event_key key = provider_event_key(callback);
	uint64_t seed = XXH3_64bits(callback->provider, strlen(callback->provider));

	if (!key.id)
		return XXH3_128bits(callback->id, strlen(callback->id));
	if (*callback->event_type || provider_type_recurs(provider_habits(callback->provider), ""))
		seed += key.kind;
	return XXH3_128bits_withSeed(callback->event_id, strlen(callback->event_id), seed);
}

static uint64_t span_id(const struct callback *callback, unsigned slot)
{
	/* The id is the seed: with the slot as seed, short ids would hash to equal values. */
	uint64_t seed = XXH3_64bits(callback->id, strlen(callback->id));

	return XXH3_64bits_withSeed(&slot, sizeof(slot), seed) | 1;
}

/* Leaves two objects open: the attribute, and its value. */
static void begin_attribute(struct json *json, const char *key)
{
	json_object(json, NULL);
	json_text(json, "key", key);
	json_object(json, "value");
}

static void end_attribute(struct json *json)
{
	json_end(json);
	json_end(json);
}

static void print_text_attribute(struct json *json, const char *key, const char *text)
{
	begin_attribute(json, key);
	json_text(json, "stringValue", text);
	end_attribute(json);
}

static const char *attribute_key(const struct field *field, char out[ATTRIBUTE_KEY_SIZE])
{
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++)
		if (!strcmp(field->column, conventions[i].column))
			return conventions[i].attribute;
	stpcpy(stpcpy(out, "hooklag."), field->column);
	return out;
}

static void print_field(struct json *json, const struct field *field, const void *base)
{
	char key[ATTRIBUTE_KEY_SIZE], buffer[FIELD_FORMAT_SIZE];

	begin_attribute(json, attribute_key(field, key));
	switch (field->kind) {
	case FIELD_TEXT:
	case FIELD_WORD:
	case FIELD_TIME:
		json_text(json, "stringValue", field_format(field, base, buffer));
		break;
	case FIELD_INTEGER: /* protobuf's JSON has 64-bit integers as strings */
		json_text(json, "intValue", field_format(field, base, buffer));
		break;
	case FIELD_DECIMAL:
		json_ms(json, "doubleValue", field_number(field, base));
		break;
	case FIELD_TRUTH:
		json_bool(json, "boolValue", field_is_true(field, base));
		break;
	}
	end_attribute(json);
}

static void print_attributes(struct json *json, const struct field_table *fields, const void *base)
{
	json_array(json, "attributes");
	for (size_t i = 0; i < fields->count; i++) {
		const struct field *field = &fields->fields[i];

		/* Segments are spans of their own. */
		if (!field_is_null(field, base) && field->group != &field_group_ms)
			print_field(json, field, base);
	}
	json_end(json);
}

static void print_span_id(struct spans *spans, const char *key, unsigned slot)
{
	char text[17];

	snprintf(text, sizeof(text), "%016" PRIx64, span_id(&spans->record->callback, slot));
	json_text(spans->json, key, text);
}

static void print_unix_nano(struct json *json, const char *key, int64_t at)
{
	char text[NUMBER_LENGTH_MAX + sizeof("000")];

	memcpy(number_put_integer(text, at), "000", sizeof("000"));
	json_text(json, key, text);
}

static void print_span(struct spans *spans, const struct otlp_span *span)
{
	struct json *json = spans->json;

	if (span->start_at <= 0 || span->end_at == NUMBER_NULL)
		return;
	json_object(json, NULL);
	json_text(json, "traceId", spans->trace_id);
	print_span_id(spans, "spanId", span->slot);
	if (span->slot != SLOT_ROOT)
		print_span_id(spans, "parentSpanId", SLOT_ROOT);
	json_text(json, "name", span->name);
	json_integer(json, "kind", span->slot == SLOT_ROOT ? SPAN_KIND_SERVER : SPAN_KIND_INTERNAL);
	print_unix_nano(json, "startTimeUnixNano", span->start_at);
	print_unix_nano(json, "endTimeUnixNano",
			span->end_at > span->start_at ? span->end_at : span->start_at);
	if (span->fields)
		print_attributes(json, span->fields, span->base);
	if (span->error) {
		json_object(json, "status");
		json_integer(json, "code", STATUS_CODE_ERROR);
		json_text(json, "message", span->error);
		json_end(json);
	}
	json_end(json);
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

static void print_resource(struct json *json, const char *service, const char *host)
{
	json_object(json, "resource");
	json_array(json, "attributes");
	print_text_attribute(json, "service.name", service);
	print_text_attribute(json, "host.name", *host ? host : "unknown");
	json_end(json);
	json_end(json);
}

static void print_scope_spans(struct json *json, const struct record *record, unsigned marks)
{
	struct spans spans = {.json = json, .record = record};
	XXH128_hash_t id = trace_id(&record->callback);

	snprintf(spans.trace_id, sizeof(spans.trace_id), "%016" PRIx64 "%016" PRIx64, id.high64,
		 id.low64);
	json_object(json, NULL);
	json_object(json, "scope");
	json_text(json, "name", "hooklag");
	json_text(json, "version", HOOKLAG_VERSION);
	json_end(json);
	json_array(json, "spans");
	if (!marks)
		print_request(&spans);
	print_later_work(&spans, marks);
	json_end(json);
	json_end(json);
}

static void begin_request(struct export *export)
{
	export->json = json_open(export->batch);
	json_object(export->json, NULL);
	json_array(export->json, "resourceSpans");
}

static void add_callback(struct export *export, const struct record *record, unsigned marks)
{
	json_object(export->json, NULL);
	print_resource(export->json, export->options->service, record->host);
	json_array(export->json, "scopeSpans");
	print_scope_spans(export->json, record, marks);
	json_end(export->json);
	json_end(export->json);
}

static void end_request(struct export *export)
{
	json_close(export->json);
	export->json = NULL;
}

static const struct courier_protocol protocol = {
	.content_type = "Content-Type: application/json",
	.judge = otlp_answer_judge,
	.if_foreign = "check that this is an OTLP/HTTP receiver, usually on port 4318, and that no "
		      "login stands before it. If it is one that answers with nothing, give "
		      "--accept-empty",
	.path = "/v1/traces",
};

const struct export_format export_otlp = {
	.name = "otlp",
	.protocol = &protocol,
	.batch_callbacks = 200, /* about 1 MB; receivers commonly take 4 MB */
	.begin_batch = begin_request,
	.add = add_callback,
	.end_batch = end_request,
	.read_answer = otlp_answer_report,
};
