/* HTTP/1.0 and 1.1: where each message starts, and which request each answer belongs to. */
#include "protocol/http1_message.h"

static size_t blank_lines(const uint8_t *data, size_t length)
{
	size_t count = 0;

	while (count < length && (data[count] == '\r' || data[count] == '\n'))
		count++;
	return count;
}

static bool is_known_method(const uint8_t *data, size_t length)
{
#define METHOD_NAME(number, name, text) llhttp_method_name(HTTP_##name),
	const char *const names[] = {HTTP_METHOD_MAP(METHOD_NAME)};

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		if (strlen(names[i]) == length && memcmp(names[i], data, length) == 0)
			return true;
	return false;
}

/*
 * A method in capitals, a space, and the start of a target. Where no request is due, the method
 * must also be a known one: the capitals could be the end of a body, or of "POST".
 */
static enum opening opens(const uint8_t *data, size_t length, bool is_due)
{
	size_t blank = blank_lines(data, length), letters = 0;

	data += blank;
	length -= blank;
	while (letters < length && letters <= HEAD_METHOD_MAX &&
	       ((data[letters] >= 'A' && data[letters] <= 'Z') ||
		(letters && data[letters] == '-')))
		letters++;
	if (letters > HEAD_METHOD_MAX)
		return OPENING_NO;
	if (letters == length)
		return OPENING_MAYBE;
	if (letters < 3 || data[letters] != ' ' || (!is_due && !is_known_method(data, letters)))
		return OPENING_NO;
	if (letters + 1 == length)
		return OPENING_MAYBE;

	const uint8_t *target = data + letters + 1;

	if (*target == '/' || *target == '*' || (letters == 7 && memcmp(data, "CONNECT", 7) == 0))
		return OPENING_YES;
	return opening_with(target, length - letters - 1, "http", 4);
}

/* With a second exchange open, the bytes that were not captured could hold its message too. */
static bool set_adrift(struct protocol *protocol, struct side *side)
{
	if (protocol->open.count != 1 || state_of(protocol)->refused)
		return false;
	head_release(&side->head);
	side->is_adrift = true;
	return true;
}

static bool answer_is_adrift(const struct protocol *protocol)
{
	return state_of(protocol)->sides[PROTOCOL_RESPONSES].is_adrift;
}

static bool begin_request(struct protocol *protocol, struct input *input)
{
	struct http1 *http1 = state_of(protocol);

	if (!input->data)
		return false;
	input_take(input, blank_lines(input->data, input->length));
	if (!input->length)
		return true;
	/* MAYBE is enough: Go reads the first byte of a connection's next request by itself. */
	if (opens(input->data, input->length, true) == OPENING_NO) {
		protocol->state = PROTOCOL_SEARCHING;
		return true;
	}
	if (http1->refused) {
		parser_refuse(protocol, 0, input->offset);
		http1->refused++;
	} else if (!parser_begin(protocol, 0, input->offset)) {
		http1->refused++;
	}
	return http1_message_begin(protocol, PROTOCOL_REQUESTS);
}

static bool step_requests(struct protocol *protocol, struct input *input)
{
	struct http1 *http1 = state_of(protocol);
	struct side *side = &http1->sides[PROTOCOL_REQUESTS];

	/* Refused without a 100 Continue, a sender may go on to its next request with no body. */
	if (http1->body_withheld && !protocol->open.count && input->data &&
	    opens(input->data, input->length, false) == OPENING_YES)
		http1_message_end(side);
	http1->body_withheld = false;
	/* A sender that asks again has had its answer. */
	if (!side->in_message && answer_is_adrift(protocol)) {
		http1_message_end(&http1->sides[PROTOCOL_RESPONSES]);
		parser_end_response(protocol, being_answered(protocol));
	}
	if (!side->in_message)
		return begin_request(protocol, input);

	enum progress progress = side->is_adrift
					 ? http1_message_drift(protocol, PROTOCOL_REQUESTS, input)
					 : http1_message_parse(side, input);

	if (progress == MESSAGE_UNSEEN && !side->head && being_answered(protocol) &&
	    set_adrift(protocol, side))
		progress = http1_message_drift(protocol, PROTOCOL_REQUESTS, input);
	if (progress == MESSAGE_ENDED)
		parser_end_request(protocol, being_read(protocol), input->offset);
	if (progress != MESSAGE_MALFORMED)
		return progress != MESSAGE_UNSEEN;
	/* The exchange stays open for the server's 400, unless it has had its answer. */
	protocol->state = PROTOCOL_SEARCHING;
	return being_answered(protocol) != NULL;
}

static bool body_is_coming(const struct http1 *http1)
{
	const struct side *side = &http1->sides[PROTOCOL_REQUESTS];

	return side->in_message && !side->head && !http1->body_withheld;
}

static bool step_responses(struct protocol *protocol, struct input *input)
{
	struct http1 *http1 = state_of(protocol);
	struct side *side = &http1->sides[PROTOCOL_RESPONSES];

	if (!side->in_message) {
		if (!being_answered(protocol) && !http1->refused) {
			input_take(input, input->length); /* unasked, as an idle timeout's 408 is */
			return true;
		}
		if (!http1_message_begin(protocol, PROTOCOL_RESPONSES))
			return false;
	}

	bool was_adrift = side->is_adrift;
	enum progress progress = was_adrift
					 ? http1_message_drift(protocol, PROTOCOL_RESPONSES, input)
					 : http1_message_parse(side, input);

	/* While the request is still coming, the bytes may be only a 100 Continue. */
	if (progress == MESSAGE_UNSEEN && being_answered(protocol) &&
	    (!side->head || !http1->sides[PROTOCOL_REQUESTS].in_message) &&
	    set_adrift(protocol, side)) {
		parser_status(protocol, being_answered(protocol),
			      side->parser.status_code >= 200 ? side->parser.status_code : 0,
			      false);
		progress = http1_message_drift(protocol, PROTOCOL_RESPONSES, input);
	}
	if (progress != MESSAGE_ENDED || (!was_adrift && is_interim(&side->parser)))
		return progress == MESSAGE_GOES_ON || progress == MESSAGE_ENDED;

	struct open_exchange *exchange = being_answered(protocol);
	bool upgraded = leaves_http(&side->parser, exchange);

	/* A request whose end could not be found is taken to have ended once it is answered. */
	if (http1->sides[PROTOCOL_REQUESTS].is_adrift)
		http1_message_end(&http1->sides[PROTOCOL_REQUESTS]);
	if (!exchange)
		http1->refused--;
	else if (!upgraded && exchange == being_read(protocol) && body_is_coming(http1))
		parser_end_response_early(protocol, exchange);
	else
		parser_end_response(protocol, exchange);
	if (upgraded)
		protocol->state = PROTOCOL_UPGRADED;
	return !upgraded;
}

static bool step(struct protocol *protocol, enum protocol_direction direction, struct input *input)
{
	return direction == PROTOCOL_REQUESTS ? step_requests(protocol, input)
					      : step_responses(protocol, input);
}

static void start(struct protocol *protocol, bool first)
{
	(void)first;
	http1_message_end(&state_of(protocol)->sides[PROTOCOL_REQUESTS]);
}

static uint64_t skippable(const struct protocol *protocol, enum protocol_direction direction)
{
	const struct http1 *http1 = state_of(protocol);

	/* A body that is withheld may never come, and a request in its place must be seen. */
	if (direction == PROTOCOL_REQUESTS && http1->body_withheld)
		return 0;
	return http1->sides[direction].body_left;
}

static void forget(struct protocol *protocol)
{
	struct http1 *http1 = state_of(protocol);

	http1_message_end(&http1->sides[PROTOCOL_REQUESTS]);
	http1_message_end(&http1->sides[PROTOCOL_RESPONSES]);
	http1->refused = 0;
	http1->body_withheld = false;
}

static size_t memory(const struct protocol *protocol)
{
	const struct side *sides = state_of(protocol)->sides;

	return (!!sides[0].head + !!sides[1].head) * sizeof(struct head);
}

static bool ends_at_close(const struct protocol *protocol)
{
	return state_of(protocol)->sides[PROTOCOL_RESPONSES].body_left == UNTIL_CLOSE ||
	       answer_is_adrift(protocol);
}

const struct framing http1_framing = {
	.opens = opens,
	.start = start,
	.step = step,
	.skippable = skippable,
	.forget = forget,
	.memory = memory,
	.ends_at_close = ends_at_close,
	.answer_is_adrift = answer_is_adrift,
};
