#include "tests/unit/transcript.h"

#include <stdio.h>
#include <string.h>

struct transcript transcript;

static struct protocol_sink sink;
static size_t piece_max, cut_after, used;
static char words[1 << 17];
static char letters[] = "abcdefghijklmnopqrstuvwxyz";
static const void *body_owner;
static char body_mark;

__attribute__((format(printf, 1, 2))) static void append(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	used += vsnprintf(words + used, sizeof(words) - used, format, arguments);
	va_end(arguments);
	assert_true(used < sizeof(words));
}

static void start_word(const void *handle)
{
	append("%s%c:", used ? " " : "", *(const char *)handle);
	body_owner = NULL;
}

static void *on_begin(void *context, uint32_t stream, uint64_t first_offset)
{
	char *handle = &letters[transcript.begun++ % (sizeof(letters) - 1)];

	(void)context;
	start_word(handle);
	if (stream)
		append("stream%u", stream);
	else
		append("begin");
	append("@%lu", first_offset);
	return handle;
}

static void on_header(void *context, void *handle, const char *name, size_t name_length,
		      const char *value, size_t value_length)
{
	start_word(handle);
	append("[%.*s=%.*s]", (int)name_length, name, (int)value_length, value);
}

static void ignore_header(void *context, void *handle, const char *name, size_t name_length,
			  const char *value, size_t value_length)
{
	assert_true(handle && name && value);
	assert_in_range(name_length, 1, PROTOCOL_NAME_MAX);
	assert_in_range(value_length, 0, PROTOCOL_VALUE_MAX);
}

static void on_head(void *context, void *handle, const struct protocol_head *head)
{
	transcript.head = *head;
	start_word(handle);
	append("%s(%.*s)", head->method, (int)head->path_length, head->path);
}

static void on_body(void *handle, char mark, const uint8_t *data, size_t length)
{
	if (!data) {
		transcript.uncaptured += length;
		return;
	}
	if (body_owner != handle || body_mark != mark) {
		start_word(handle);
		append("%c", mark);
	}
	body_owner = handle;
	body_mark = mark;
	append("%.*s", (int)length, data);
}

static void on_request_body(void *context, void *handle, const uint8_t *data, size_t length)
{
	on_body(handle, '>', data, length);
}

static void on_response_body(void *context, void *handle, const uint8_t *data, size_t length)
{
	on_body(handle, '<', data, length);
}

static void on_request_end(void *context, void *handle, uint64_t last_offset)
{
	start_word(handle);
	append("end@%lu", last_offset);
}

static void on_status(void *context, void *handle, int status, bool compressed)
{
	start_word(handle);
	append("%d%s", status, compressed ? "z" : "");
}

static void on_response_end(void *context, void *handle)
{
	transcript.ended++;
	start_word(handle);
	append("done");
}

static void on_response_early(void *context, void *handle)
{
	start_word(handle);
	append("early");
}

static void on_body_wanted(void *context, void *handle, bool is_wanted)
{
	start_word(handle);
	append(is_wanted ? "asked" : "unasked");
}

static void on_ping(void *context, enum protocol_direction direction)
{
	append("%s%s", used ? " " : "", direction == PROTOCOL_REQUESTS ? "ping" : "pong");
}

static void on_aborted(void *context, void *handle, enum protocol_abort why)
{
	static const char *const names[] = {"client-reset", "server-reset", "lost"};

	transcript.aborted++;
	start_word(handle);
	append("%s", names[why]);
}

void transcript_start(struct transcript_options options)
{
	protocol_free(transcript.protocol);
	sink = (struct protocol_sink){
		.request_begin = on_begin,
		.request_header = options.headers ? on_header : ignore_header,
		.request_head = on_head,
		.request_body = on_request_body,
		.request_end = on_request_end,
		.response_head = on_status,
		.response_body = on_response_body,
		.response_end = on_response_end,
		.aborted = on_aborted,
		.response_early = options.early ? on_response_early : NULL,
		.body_wanted = options.turns ? on_body_wanted : NULL,
		.ping = options.turns ? on_ping : NULL,
	};
	transcript = (struct transcript){.protocol = protocol_new(&sink, options.midway)};
	cut_after = options.cut;
	piece_max = options.piece ? options.piece : SIZE_MAX;
	transcript_take();
}

void transcript_feed(enum protocol_direction direction, const void *data, size_t length)
{
	for (size_t at = 0, size; at < length; at += size) {
		size = length - at < piece_max ? length - at : piece_max;
		if (transcript.fed < cut_after && size > cut_after - transcript.fed)
			size = cut_after - transcript.fed;
		transcript.fed += size;
		protocol_feed(transcript.protocol, NULL, direction,
			      data ? (const uint8_t *)data + at : NULL, size);
	}
}

void transcript_every_split(struct transcript_options options, void (*dialogue)(void))
{
	in_any_pieces(piece)
	{
		options.piece = piece;
		transcript_start(options);
		dialogue();
	}
	options.piece = 0;
	for (options.cut = transcript.fed; options.cut; options.cut--) {
		transcript_start(options);
		dialogue();
	}
}

const char *transcript_take(void)
{
	words[used] = '\0';
	used = 0;
	body_owner = NULL;
	return words;
}
