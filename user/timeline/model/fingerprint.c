#include "timeline/model/fingerprint.h"

#include <string.h>

#include "base/array.h"
#include "timeline/model/limits.h"

/* Proxies write these themselves, so one that two requests share shows nothing. */
static bool is_proxy_made(const char *name, size_t length)
{
	static const struct {
		char start[18];
		uint8_t length;
	} names[] = {
#define NAME(start) {start, sizeof(start) - 1}
		NAME("host"),
		NAME("content-"),
		NAME("connection"),
		NAME("accept"),
		NAME("transfer-encoding"),
		NAME("keep-alive"),
		NAME("expect"),
		NAME("x-forwarded-"),
		NAME("x-real-ip"),
		NAME("forwarded"),
		NAME("via"),
		NAME("upgrade"),
		NAME("user-agent"),
#undef NAME
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (length >= names[i].length && name[0] == names[i].start[0] &&
		    !memcmp(name, names[i].start, names[i].length))
			return true;
	return length == 2; /* te */
}

void fingerprint_header(struct fingerprint *print, const char *name, size_t name_length,
			const char *value, size_t value_length)
{
	if (is_proxy_made(name, name_length))
		return;
	/* One more than the array holds says that the set is not complete. */
	if (print->header_count < FINGERPRINT_HEADERS_MAX)
		print->headers[print->header_count] =
			XXH3_64bits_withSeed(value, value_length, XXH3_64bits(name, name_length));
	if (print->header_count <= FINGERPRINT_HEADERS_MAX)
		print->header_count++;
}

void fingerprint_head(struct fingerprint *print, const struct protocol_head *head, uint64_t seed)
{
	memcpy(print->method, head->method, strnlen(head->method, sizeof(print->method) - 1));
	print->declared_length = head->content_length;
	print->target_hash = head->target_hash;
	print->remote_port = head->remote_port;
	XXH64_reset(&print->hashing, seed);
}

void fingerprint_body(struct fingerprint *print, const uint8_t *data, size_t length)
{
	struct body_print *body = &print->body;

	if (body->is_whole || !length)
		return;
	if (body->length < BODY_HASHED_BYTES) {
		size_t room = BODY_HASHED_BYTES - body->length;

		if (data)
			XXH64_update(&print->hashing, data, length < room ? length : room);
		else
			body->has_gap = true;
	}
	body->length += length;
	if ((int64_t)body->length == print->declared_length)
		fingerprint_end(print);
}

void fingerprint_end(struct fingerprint *print)
{
	if (!print->body.is_whole)
		print->body.hash = XXH64_digest(&print->hashing);
	print->body.is_whole = true;
}

bool fingerprint_is_hashed(const struct fingerprint *print)
{
	return print->body.is_whole && !print->body.has_gap;
}

bool fingerprint_matches(const struct fingerprint *received, const struct fingerprint *forwarded)
{
	const struct body_print *in = &received->body, *out = &forwarded->body;

	if (fingerprint_is_hashed(received) && fingerprint_is_hashed(forwarded) &&
	    in->hash != out->hash)
		return false;
	/* An empty body ends with the head, which the proxy may forward before it has seen that. */
	if (out->is_whole ? out->length != in->length || (!in->is_whole && in->length)
			  : out->length > in->length)
		return false;
	if (received->declared_length >= 0 && forwarded->declared_length >= 0 &&
	    received->declared_length != forwarded->declared_length)
		return false;
	return !received->method[0] || !forwarded->method[0] ||
	       !strcmp(received->method, forwarded->method);
}

static bool has_header(const struct fingerprint *print, uint32_t header)
{
	for (unsigned i = 0; i < print->header_count && i < FINGERPRINT_HEADERS_MAX; i++)
		if (print->headers[i] == header)
			return true;
	return false;
}

bool fingerprint_shares_more(const struct fingerprint *a, const struct fingerprint *b,
			     const struct fingerprint *other)
{
	if (other->header_count > FINGERPRINT_HEADERS_MAX || !other->method[0])
		return false;
	for (unsigned i = 0; i < a->header_count && i < FINGERPRINT_HEADERS_MAX; i++)
		if (has_header(b, a->headers[i]) && !has_header(other, a->headers[i]))
			return true;
	return false;
}
