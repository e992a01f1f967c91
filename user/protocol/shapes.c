#include "protocol/shapes.h"

#include <string.h>

#define TLS12_FINISHED_SIZE 16
#define TLS12_GCM_OVERHEAD 24
#define CBC_BLOCK_SIZE 16
#define KEY_UPDATE_SIZE 5

#define REQUEST_MIN sizeof("GET / HTTP/1.1\r\nHost: \r\n\r\n")
#define ANSWER_MIN strlen("HTTP/1.1 204 No Content\r\n\r\n")
/* An HTTP/1 head with a Date is longer. HTTP/2's settings, acks and window updates are shorter. */
#define DATED_ANSWER_MIN 64

#define HTTP2_MAGIC_SIZE 24
#define HTTP2_FRAME_SIZE 9 /* with no payload, as the ack of a SETTINGS frame has none */
#define HTTP2_SETTING_SIZE 6
#define HTTP2_SETTINGS_MAX 6
#define HTTP2_WINDOW_UPDATE_SIZE 13

struct shapes shapes_by_finished(const struct record_part *finished, bool has_sha384)
{
	struct shapes shapes = {.is_known = true, .hides_types = finished->type == TLS_ENCRYPTED};
	unsigned overhead = finished->size - TLS12_FINISHED_SIZE;

	if (shapes.hides_types)
		overhead = finished->size > TLS13_FINISHED_SIZE(has_sha384) + TLS13_OVERHEAD
				   ? TLS13_OVERHEAD + TLS13_JAVA_PADDING
				   : TLS13_OVERHEAD;
	else if (overhead > TLS12_GCM_OVERHEAD)
		overhead -= CBC_BLOCK_SIZE; /* a block cipher has padded Finished by up to this */
	shapes.overhead = overhead <= UINT8_MAX ? overhead : 0;
	return shapes;
}

/* Nothing shows whether a server pads its records, or which version an older connection has. */
static bool holds(const struct shapes *shapes, unsigned size, size_t plain_size, bool is_clients)
{
	if (shapes->is_known && (is_clients || !shapes->hides_types))
		return size == plain_size + shapes->overhead;
	return size == plain_size + TLS13_OVERHEAD ||
	       size == plain_size + TLS13_OVERHEAD + TLS13_JAVA_PADDING;
}

bool shapes_is_control(const struct shapes *shapes, const struct record_part *part, bool is_clients,
		       bool is_in_request)
{
	if (part->type != TLS_ENCRYPTED)
		return part->type != 0;
	return (shapes->hides_types || !shapes->is_known) &&
	       (holds(shapes, part->size, TLS_ALERT_SIZE, is_clients) ||
		(!is_in_request && holds(shapes, part->size, KEY_UPDATE_SIZE, is_clients)));
}

bool shapes_may_start_request(const struct shapes *shapes, unsigned size)
{
	return size >= REQUEST_MIN + shapes->overhead;
}

/* The magic alone, or with the client's settings, and then perhaps a window update. */
bool shapes_is_http2_preface(const struct shapes *shapes, unsigned size)
{
	for (size_t count = 0; count <= HTTP2_SETTINGS_MAX; count++) {
		size_t plain_size =
			HTTP2_MAGIC_SIZE + HTTP2_FRAME_SIZE + count * HTTP2_SETTING_SIZE;

		if (holds(shapes, size, plain_size, true) ||
		    holds(shapes, size, plain_size + HTTP2_WINDOW_UPDATE_SIZE, true))
			return true;
	}
	return holds(shapes, size, HTTP2_MAGIC_SIZE, true);
}

bool shapes_is_http2_ack(const struct shapes *shapes, unsigned size)
{
	return holds(shapes, size, HTTP2_FRAME_SIZE, true);
}

bool shapes_may_start_answer(const struct shapes *shapes, unsigned size, bool may_be_http2)
{
	return size >= (may_be_http2 ? DATED_ANSWER_MIN : ANSWER_MIN) +
			       (shapes->hides_types ? TLS13_OVERHEAD : shapes->overhead);
}

bool shapes_is_continue(const struct shapes *shapes, unsigned size)
{
	static const char *const forms[] = {
		"HTTP/1.1 100 Continue\r\n\r\n",
		"HTTP/1.1 100 \r\n\r\n",			      /* Tomcat */
		"HTTP/1.1 100 Continue\r\nContent-Length: 0\r\n\r\n", /* the JDK's own server */
		NULL,
	};

	for (const char *const *form = forms; *form; form++)
		if (holds(shapes, size, strlen(*form), false) ||
		    (!shapes->is_known && size == strlen(*form) + TLS12_GCM_OVERHEAD))
			return true;
	return false;
}
