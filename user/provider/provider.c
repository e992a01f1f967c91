/* Holds each unfinished request's wanted headers and body, within one budget for them all. */
#include "provider/provider.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utlist.h>

#include "base/array.h"
#include "base/memory.h"
#include "provider/balancer.h"
#include "provider/scan.h"
#include "provider/senders.h"

#define BUFFER_FIRST_SIZE 2048
#define HEADERS_MAX 4096
#define SPARES_MAX 64

struct buffer {
	char *bytes;
	size_t length, capacity;
};

/* Precedes each header's value in a request's buffer. */
struct kept_header {
	struct wanted_field *field;
	size_t length;
};

struct provider_reading {
	struct provider_set *set;
	struct provider_reading *prev, *next; /* in the set's list of unfinished readings */
	struct sender *route;
	const struct sender *ack_rule;
	struct buffer request; /* the headers, and then the body */
	size_t headers_length;
	struct buffer answer;
	bool has_path, is_gbk, is_compressed, lacks_headers, body_is_cut, is_finished,
		answer_is_cut, gives_way;
	struct balancer_headers balancer;
	struct provider_facts facts;
};

struct provider_set {
	struct scanner *scanner;
	struct senders senders;
	/* Those that hold a request buffer, oldest first, by `gives_way`. */
	struct provider_reading *unfinished[2];
	size_t buffered;
	uint64_t dropped;
	struct provider_reading *spare_readings[SPARES_MAX];
	char *spare_buffers[SPARES_MAX];
	size_t spare_reading_count, spare_buffer_count;
};

struct provider_set *provider_set_new(const struct provider_route *routes, size_t count,
				      void (*warn)(const char *message), char *error,
				      size_t error_size)
{
	struct provider_set *set = memory_checked(calloc(1, sizeof(*set)));

	set->scanner = scanner_new();
	if (!set->scanner) {
		snprintf(error, error_size, "out of memory");
		free(set);
		return NULL;
	}
	set->senders = (struct senders){.wanted = &set->scanner->wanted, .warn = warn};
	if (!senders_init(&set->senders, routes, count, error, error_size)) {
		provider_set_free(set);
		return NULL;
	}
	return set;
}

void provider_set_free(struct provider_set *set)
{
	if (!set)
		return;
	while (set->spare_reading_count)
		free(set->spare_readings[--set->spare_reading_count]);
	while (set->spare_buffer_count)
		free(set->spare_buffers[--set->spare_buffer_count]);
	senders_free(&set->senders);
	scanner_free(set->scanner);
	free(set);
}

uint64_t provider_set_dropped(const struct provider_set *set)
{
	return set->dropped;
}

static void release(struct provider_set *set, struct buffer *buffer)
{
	if (buffer->capacity == BUFFER_FIRST_SIZE && set->spare_buffer_count < SPARES_MAX)
		set->spare_buffers[set->spare_buffer_count++] = buffer->bytes;
	else
		free(buffer->bytes);
	set->buffered -= buffer->capacity;
	*buffer = (struct buffer){0};
}

static void release_request(struct provider_reading *reading)
{
	if (reading->request.bytes)
		DL_DELETE(reading->set->unfinished[reading->gives_way], reading);
	release(reading->set, &reading->request);
}

static void finish(struct provider_reading *reading, bool whole)
{
	struct provider_set *set = reading->set;
	const struct buffer *request = &reading->request;
	bool has_body = request->length > reading->headers_length;

	if (reading->is_finished)
		return;
	reading->is_finished = true;
	whole &= !reading->body_is_cut && !(reading->is_compressed && has_body);
	wanted_next_message(&set->scanner->wanted);
	set->scanner->wanted.body_is_partial = !whole;
	for (size_t at = 0; at < reading->headers_length;) {
		struct kept_header header;

		memcpy(&header, request->bytes + at, sizeof(header));
		at += sizeof(header);
		wanted_set(&set->scanner->wanted, header.field, request->bytes + at, header.length);
		at += header.length;
	}
	if (has_body)
		scan_body(set->scanner, request->bytes + reading->headers_length,
			  request->length - reading->headers_length, whole, reading->is_gbk);
	/* The first byte of a compressed body does not tell what kind of fields it holds. */
	if (reading->is_compressed)
		set->scanner->wanted.body_source = WANTED_SOURCE_HEADER;
	whole &= !reading->lacks_headers && !set->scanner->wanted.body_is_partial;
	reading->facts.read_whole = whole ? TRUTH_TRUE : TRUTH_FALSE;
	reading->ack_rule =
		senders_read(&set->senders, reading->route, reading->has_path, &reading->facts);
	release_request(reading);
}

static struct provider_reading *oldest_other(struct provider_reading *reading, bool gives_way)
{
	struct provider_reading *oldest = reading->set->unfinished[gives_way];

	return oldest == reading ? oldest->next : oldest;
}

/* Finishes the oldest requests early, so that stalled uploads cannot shut new callbacks out. */
static bool make_room(struct provider_reading *reading, size_t size)
{
	struct provider_set *set = reading->set;

	while (set->buffered + size > PROVIDER_BUFFERED_MAX) {
		struct provider_reading *oldest = oldest_other(reading, true);

		if (!oldest && !reading->gives_way)
			oldest = oldest_other(reading, false);
		if (!oldest)
			return false;
		set->dropped += !oldest->gives_way;
		finish(oldest, false);
	}
	return true;
}

static bool append(struct provider_reading *reading, struct buffer *buffer, const void *data,
		   size_t length)
{
	struct provider_set *set = reading->set;
	size_t needed = buffer->length + length;

	if (!length)
		return true;
	if (needed > buffer->capacity) {
		size_t capacity = buffer->capacity ? 2 * buffer->capacity : BUFFER_FIRST_SIZE;
		char *bytes = NULL;

		if (capacity < needed)
			capacity = needed;
		if (capacity > HEADERS_MAX + PROVIDER_BODY_MAX)
			capacity = HEADERS_MAX + PROVIDER_BODY_MAX;
		if (make_room(reading, capacity - buffer->capacity))
			bytes = capacity == BUFFER_FIRST_SIZE && set->spare_buffer_count
					? set->spare_buffers[--set->spare_buffer_count]
					: realloc(buffer->bytes, capacity);
		if (!bytes) {
			set->dropped += !reading->gives_way;
			return false;
		}
		if (!buffer->bytes && buffer == &reading->request)
			DL_APPEND(set->unfinished[reading->gives_way], reading);
		set->buffered += capacity - buffer->capacity;
		buffer->bytes = bytes;
		buffer->capacity = capacity;
	}
	memcpy(buffer->bytes + buffer->length, data, length);
	buffer->length = needed;
	return true;
}

struct provider_reading *provider_begin(struct provider_set *set)
{
	struct provider_reading *reading = set->spare_reading_count
						   ? set->spare_readings[--set->spare_reading_count]
						   : malloc(sizeof(*reading));

	if (reading)
		*reading = (struct provider_reading){.set = set,
						     .route = set->senders.everywhere,
						     .facts = {.balancer_at = NUMBER_NULL,
							       .paid_at = NUMBER_NULL,
							       .sent_at = NUMBER_NULL,
							       .attempt_sent_at = NUMBER_NULL}};
	return reading;
}

void provider_give_way(struct provider_reading *reading)
{
	if (reading->request.bytes && !reading->gives_way) {
		DL_DELETE(reading->set->unfinished[false], reading);
		DL_APPEND(reading->set->unfinished[true], reading);
	}
	reading->gives_way = true;
}

static void keep_header(struct provider_reading *reading, struct wanted_field *field,
			const char *value, size_t length)
{
	struct kept_header header = {field, field->keeps_value ? length : 0};
	char entry[sizeof(header) + sizeof(field->value)];

	if (header.length > sizeof(field->value))
		header.length = sizeof(field->value);
	memcpy(entry, &header, sizeof(header));
	memcpy(entry + sizeof(header), value, header.length);
	length = sizeof(header) + header.length;
	if (reading->headers_length + length <= HEADERS_MAX &&
	    append(reading, &reading->request, entry, length))
		reading->headers_length += length;
	else
		reading->lacks_headers = true;
}

/* Keeps the wanted parameters of a header such as "t=1700000000,v1=5257a8...". */
static void keep_parameters(struct provider_reading *reading, const struct wanted_field *header,
			    const char *text, const char *end)
{
	while (text < end) {
		const char *stop = text;

		while (stop < end && *stop != ',' && *stop != ';' && *stop != ' ')
			stop++;

		const char *equals = memchr(text, '=', stop - text);
		struct wanted_field *field =
			equals ? wanted_child(header, text, equals - text) : NULL;

		if (field)
			keep_header(reading, field, equals + 1, stop - equals - 1);
		text = stop + (stop < end);
	}
}

/* Some senders put a character set in Content-Encoding, and send the body as it is. */
static bool names_compression(const char *value, size_t length)
{
	static const char *const codings[] = {"gzip", "x-gzip", "deflate",
					      "br",   "zstd",	"compress"};

	for (size_t i = 0; i < ARRAY_SIZE(codings); i++)
		if (length >= strlen(codings[i]) &&
		    strncasecmp(value, codings[i], strlen(codings[i])) == 0)
			return true;
	return false;
}

void provider_header(struct provider_reading *reading, const char *lower_name, size_t name_length,
		     const char *value, size_t value_length)
{
	if (reading->is_finished || reading->request.length > reading->headers_length)
		return;
	if (name_length == 12 && memcmp(lower_name, "content-type", 12) == 0)
		reading->is_gbk = scan_declares_gbk(value, value_length, "charset=");
	if (name_length == 16 && memcmp(lower_name, "content-encoding", 16) == 0)
		reading->is_compressed = names_compression(value, value_length);
	balancer_header(&reading->balancer, &reading->facts, lower_name, name_length, value,
			value_length);

	struct wanted_field *field =
		wanted_child(&reading->set->scanner->wanted.roots[WANTED_SOURCE_HEADER], lower_name,
			     name_length);

	if (field)
		keep_header(reading, field, value, value_length);
	if (field && field->child_bits)
		keep_parameters(reading, field, value, value + value_length);
}

void provider_path(struct provider_reading *reading, const char *path, size_t length)
{
	reading->route = senders_route(&reading->set->senders, length ? path : "", length);
	reading->has_path = true;
}

void provider_miss_headers(struct provider_reading *reading)
{
	reading->lacks_headers = true;
}

void provider_borrow_headers(struct provider_reading *reading, const struct provider_reading *copy)
{
	size_t length = copy->headers_length, own_length = reading->request.length;
	char headers[HEADERS_MAX];

	if (reading->is_finished || copy->is_finished ||
	    reading->headers_length + length > HEADERS_MAX)
		return;
	if (length) {
		/* Making room for them may free the copy's buffer. */
		memcpy(headers, copy->request.bytes, length);
		if (!append(reading, &reading->request, headers, length))
			return;
		memmove(reading->request.bytes + length, reading->request.bytes, own_length);
		memcpy(reading->request.bytes, headers, length);
	}
	reading->headers_length += length;
	reading->lacks_headers = copy->lacks_headers;
	reading->is_gbk = copy->is_gbk;
	reading->is_compressed = copy->is_compressed;
}

void provider_body(struct provider_reading *reading, const uint8_t *data, size_t length)
{
	if (reading->is_finished || reading->body_is_cut || !length)
		return;

	size_t room = PROVIDER_BODY_MAX - (reading->request.length - reading->headers_length);

	reading->body_is_cut =
		!data || !append(reading, &reading->request, data, length < room ? length : room) ||
		length > room;
	if (reading->body_is_cut && !reading->lacks_headers)
		finish(reading, false);
}

const struct provider_facts *provider_request_end(struct provider_reading *reading, bool whole)
{
	finish(reading, whole);
	return &reading->facts;
}

static const struct profile *profile_of(const struct provider_reading *reading)
{
	static const struct profile any_2xx;

	return reading->ack_rule && reading->ack_rule->layout.profile
		       ? reading->ack_rule->layout.profile
		       : &any_2xx;
}

void provider_response_body(struct provider_reading *reading, const uint8_t *data, size_t length)
{
	if (reading->answer_is_cut || !length ||
	    (reading->is_finished && !profile_of(reading)->ack_text))
		return;

	size_t room = PROVIDER_ANSWER_MAX - reading->answer.length;

	reading->answer_is_cut =
		!data || !append(reading, &reading->answer, data, length < room ? length : room) ||
		length > room;
}

static bool status_acknowledges(const struct profile *profile, int status)
{
	if (!profile->ack_statuses[0])
		return status / 100 == 2;
	for (size_t i = 0; i < PROFILE_ACK_STATUSES_MAX && profile->ack_statuses[i]; i++)
		if (status == profile->ack_statuses[i])
			return true;
	return false;
}

static enum truth answer_says(const struct provider_reading *reading, const char *text)
{
	struct scanner *scanner = reading->set->scanner;
	const char *said = reading->answer.length ? reading->answer.bytes : "";
	size_t length = reading->answer.length;
	bool is_cut = reading->answer_is_cut;

	if (profile_of(reading)->ack_field) {
		wanted_next_message(&scanner->wanted);
		scan_body(scanner, said, length, !is_cut, false);

		const struct wanted_field *field =
			wanted_value(&scanner->wanted, &reading->ack_rule->layout.ack_field);

		if (!field)
			return is_cut ? TRUTH_NULL : TRUTH_FALSE;
		said = field->value;
		length = field->value_length;
		is_cut = false;
	}
	if (length > strlen(text) || memcmp(said, text, length) != 0)
		return TRUTH_FALSE;
	if (is_cut)
		return TRUTH_NULL;
	return length == strlen(text) ? TRUTH_TRUE : TRUTH_FALSE;
}

enum truth provider_acked(const struct provider_reading *reading, int status, bool compressed)
{
	const struct profile *profile = profile_of(reading);

	if (!reading->ack_rule)
		return TRUTH_NULL;
	if (!status_acknowledges(profile, status))
		return TRUTH_FALSE;
	if (!profile->ack_text)
		return TRUTH_TRUE;
	return compressed ? TRUTH_NULL : answer_says(reading, profile->ack_text);
}

void provider_end(struct provider_reading *reading)
{
	if (!reading)
		return;

	struct provider_set *set = reading->set;

	release_request(reading);
	release(set, &reading->answer);
	if (set->spare_reading_count < SPARES_MAX)
		set->spare_readings[set->spare_reading_count++] = reading;
	else
		free(reading);
}
