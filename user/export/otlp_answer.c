#include "export/otlp_answer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/json_parser.h"
#include "base/memory.h"
#include "base/text.h"

enum member {
	MEMBER_OTHER,
	MEMBER_PARTIAL,
	MEMBER_REJECTED,
	MEMBER_MESSAGE
};

/* The protocol allows only the first name, but protobuf's libraries can write either. */
static const struct {
	const char *names[2];
	int depth;
	enum member member;
} members[] = {
	{{"partialSuccess", "partial_success"}, 1, MEMBER_PARTIAL},
	{{"rejectedSpans", "rejected_spans"}, 2, MEMBER_REJECTED},
	{{"errorMessage", "error_message"}, 2, MEMBER_MESSAGE},
};

/* It is read as a stream, since a tree of a large answer would take many times its size. */
struct response {
	int depth;
	enum member member; /* whose value comes next */
	bool is_in_partial, has_partial, has_other;
	long long rejected;
	char *message;
};

static int on_key(void *context, const unsigned char *key, size_t length)
{
	struct response *response = context;

	response->member = MEMBER_OTHER;
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		for (size_t k = 0; k < ARRAY_SIZE(members[i].names); k++)
			if (response->depth == members[i].depth &&
			    (response->depth == 1 || response->is_in_partial) &&
			    length == strlen(members[i].names[k]) &&
			    !memcmp(key, members[i].names[k], length))
				response->member = members[i].member;
	if (response->depth == 1) {
		response->is_in_partial = response->member == MEMBER_PARTIAL;
		*(response->is_in_partial ? &response->has_partial : &response->has_other) = true;
	}
	return true;
}

/* Each of the functions for a value returns false if it has the wrong type for its place. */
static int on_null(void *context)
{
	return ((struct response *)context)->depth;
}

static int on_boolean(void *context, int value)
{
	const struct response *response = context;

	(void)value;
	return response->depth && response->member == MEMBER_OTHER;
}

static int on_number(void *context, const char *text, size_t length)
{
	struct response *response = context;

	if (response->member != MEMBER_REJECTED)
		return on_boolean(context, false);

	char *digits = memory_checked(strndup(text, length)), *end;

	errno = 0;
	response->rejected = strtoll(digits, &end, 10);

	bool good = !errno && end > digits && !*end && response->rejected >= 0;

	free(digits);
	return good;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
	struct response *response = context;

	/* Protobuf's JSON lets a 64-bit integer be a string or a number. */
	if (response->member != MEMBER_MESSAGE)
		return on_number(context, (const char *)text, length);
	free(response->message);
	response->message = memory_checked(strndup((const char *)text, length));
	return true;
}

static int on_object(void *context)
{
	struct response *response = context;

	response->depth++;
	return response->member == MEMBER_OTHER || response->member == MEMBER_PARTIAL;
}

static int on_array(void *context)
{
	return on_boolean(context, false) && on_object(context);
}

static int on_end(void *context)
{
	struct response *response = context;

	response->depth--;
	response->member = MEMBER_OTHER;
	return true;
}

/*
 * A later version may add members, but an object with none that is known is what any JSON API
 * answers. The caller frees the message, whatever the result.
 */
static bool read_response(struct response *response, const char *text, size_t length)
{
	static const yajl_callbacks callbacks = {
		.yajl_null = on_null,
		.yajl_boolean = on_boolean,
		.yajl_number = on_number,
		.yajl_string = on_string,
		.yajl_start_map = on_object,
		.yajl_map_key = on_key,
		.yajl_end_map = on_end,
		.yajl_start_array = on_array,
		.yajl_end_array = on_end,
	};
	yajl_handle parser = json_parser_open(&callbacks, response);

	*response = (struct response){0};
	yajl_config(parser, yajl_dont_validate_strings, 1);

	bool good = yajl_parse(parser, (const unsigned char *)text, length) == yajl_status_ok &&
		    yajl_complete_parse(parser) == yajl_status_ok;

	yajl_free(parser);
	return good && (response->has_partial || !response->has_other);
}

static bool has_type(const struct courier_answer *answer, const char *type)
{
	return !strncasecmp(answer->type, type, strlen(type));
}

enum courier_verdict otlp_answer_judge(const struct courier_answer *answer, const char **reason)
{
	struct response response;

	(void)reason;
	if (answer->status / 100 != 2)
		return courier_judge_status(answer->status);
	/* In protobuf a full success has no bytes, and a receiver may give that the request's type.
	 */
	if (!answer->length &&
	    (has_type(answer, "application/x-protobuf") || has_type(answer, "application/json")))
		return COURIER_ACKNOWLEDGED;

	bool good = read_response(&response, answer->body, answer->length);

	free(response.message);
	return good ? COURIER_ACKNOWLEDGED : COURIER_FOREIGN;
}

void otlp_answer_report(struct export *export, const char *answer)
{
	complaint *complain = export->options->courier.complain;
	struct response response;

	read_response(&response, answer, strlen(answer));

	char *message = response.message && *response.message ? response.message : NULL;
	uint64_t hash = message ? XXH3_64bits(message, strlen(message)) : export->warning_hash;

	if (message)
		courier_hide_secrets(export->courier, message);
	if (response.rejected)
		complain("the receiver rejected %s, which %s not sent again: %s",
			 TEXT_COUNT(response.rejected, "span"),
			 TEXT_AGREE(response.rejected, "{is|are}"),
			 message ? TEXT_SAFE(message) : "it gave no reason");
	else if (hash != export->warning_hash)
		complain("the receiver took every span, and warns: %s", TEXT_SAFE(message));
	export->rejected_spans += response.rejected;
	export->warning_hash = hash;
	free(response.message);
}
