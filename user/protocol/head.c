#include "protocol/head.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <xxhash.h>

#include "protocol/target.h"

#define SPARES_MAX 16

static struct head *spares[SPARES_MAX];
static size_t spare_count;

struct head *head_acquire(void)
{
	struct head *head = spare_count ? spares[--spare_count] : malloc(sizeof(*head));

	if (head) {
		memset(head, 0, offsetof(struct head, method));
		head->content_length = -1;
	}
	return head;
}

void head_release(struct head **head)
{
	if (*head && spare_count < SPARES_MAX)
		spares[spare_count++] = *head;
	else
		free(*head);
	*head = NULL;
}

static void append(char *text, size_t *used, size_t capacity, const void *bytes, size_t length)
{
	if (length > capacity - *used)
		length = capacity - *used;
	memcpy(text + *used, bytes, length);
	*used += length;
}

void head_add_method(struct head *head, const void *bytes, size_t length)
{
	append(head->method, &head->method_length, HEAD_METHOD_MAX, bytes, length);
}

void head_add_target(struct head *head, const void *bytes, size_t length)
{
	append(head->target, &head->target_length, sizeof(head->target), bytes, length);
}

void head_add_name(struct head *head, const void *bytes, size_t length)
{
	const uint8_t *name = bytes;
	char *added = head->name + head->name_length;
	size_t taken = MIN(length, sizeof(head->name) - head->name_length);

	head->name_length += taken;
	head->name_is_cut |= taken < length;
	for (size_t i = 0; i < taken; i++)
		added[i] = (char)(name[i] | ((uint8_t)(name[i] - 'A') < 26) << 5);
}

void head_add_value(struct head *head, const void *bytes, size_t length)
{
	append(head->value, &head->value_length, sizeof(head->value), bytes, length);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static const char *trimmed_value(const struct head *head, size_t *length)
{
	const char *start = head->value, *end = start + head->value_length;

	while (start < end && is_blank(*start))
		start++;
	while (start < end && is_blank(end[-1]))
		end--;
	*length = end - start;
	return start;
}

static bool value_is(const struct head *head, const char *word)
{
	size_t length;
	const char *value = trimmed_value(head, &length);

	return length == strlen(word) && strncasecmp(value, word, length) == 0;
}

int64_t head_value_number(const struct head *head)
{
	size_t length, digits = 0;
	const char *value = trimmed_value(head, &length);
	int64_t number = 0;

	for (; digits < length && value[digits] >= '0' && value[digits] <= '9'; digits++) {
		if (number >= INT64_MAX / 10)
			return -1;
		number = number * 10 + (value[digits] - '0');
	}
	return digits ? number : -1;
}

void head_take_remote_port(struct head *head)
{
	int64_t port = head_value_number(head);

	head->remote_port = port > 0 && port <= UINT16_MAX ? port : 0;
}

bool head_field_compresses(const struct head *head)
{
	return head_name_is(head, "content-encoding") && !value_is(head, "identity") &&
	       !value_is(head, "");
}

void head_forget_field(struct head *head)
{
	head->name_length = head->value_length = 0;
	head->name_is_cut = false;
}

void head_send_field(struct head *head, const struct protocol_sink *sink, void *context,
		     void *handle)
{
	if (head_name_is(head, "content-length"))
		head->content_length = head_value_number(head);
	else if (head_name_is(head, "expect"))
		head->expects_continue = value_is(head, "100-continue");

	if (handle && head->name_length && !head->name_is_cut) {
		size_t length;
		const char *value = trimmed_value(head, &length);

		sink->request_header(context, handle, head->name, head->name_length, value, length);
	}
	head_forget_field(head);
}

static const char *find_or_end(const char *start, const char *end, char c)
{
	const char *found = memchr(start, c, end - start);

	return found ? found : end;
}

/* A proxy forwards only the path and the query of a target that has more. */
static const char *skip_authority(const char *start, const char *end)
{
	if (start == end || *start == '/' || (*start == '*' && end - start == 1))
		return start;

	const char *query = find_or_end(start, end, '?');
	const char *slashes = memmem(start, query - start, "://", 3);

	return slashes ? find_or_end(slashes + 3, query, '/') : query;
}

void head_send(struct head *head, const char *protocol, const struct protocol_sink *sink,
	       void *context, void *handle)
{
	if (!handle)
		return;

	const char *end = find_or_end(head->target, head->target + head->target_length, '#');
	const char *forwarded = skip_authority(head->target, end);
	char path[sizeof(head->target)];

	head->method[head->method_length] = '\0';
	sink->request_head(
		context, handle,
		&(struct protocol_head){
			.protocol = protocol,
			.method = head->method,
			.path = path,
			.path_length = target_path(path, head->target, head->target_length),
			.target_hash = XXH3_64bits(forwarded, end - forwarded),
			.content_length = head->content_length,
			.expects_continue = head->expects_continue,
			.is_undecoded = head->is_undecoded,
			.remote_port = head->remote_port,
		});
}
