#include "protocol/cgi.h"

#include <ctype.h>

/* Turns HTTP_X_Y into x-y, and CONTENT_TYPE into content-type. False for other variables. */
static bool name_as_header(struct head *head)
{
	if (head->name_length > 5 && memcmp(head->name, "http_", 5) == 0) {
		head->name_length -= 5;
		memmove(head->name, head->name + 5, head->name_length);
		/* nginx also sends these two without the HTTP_ prefix. */
		if (head_name_is(head, "content_type") || head_name_is(head, "content_length"))
			return false;
	} else if (!head->value_length ||
		   !(head_name_is(head, "content_type") || head_name_is(head, "content_length"))) {
		return false;
	}
	for (size_t i = 0; i < head->name_length; i++)
		if (head->name[i] == '_')
			head->name[i] = '-';
	return true;
}

void cgi_variable(struct protocol *protocol, struct head *head, void *handle)
{
	if (head_name_is(head, "request_method")) {
		head->method_length = 0;
		head_add_method(head, head->value, head->value_length);
	} else if (head_name_is(head, "request_uri") ||
		   (head_name_is(head, "script_name") && !head->target_length)) {
		head->target_length = 0;
		head_add_target(head, head->value, head->value_length);
	} else if (head_name_is(head, "remote_port")) {
		head_take_remote_port(head);
	} else if (name_as_header(head)) {
		parser_field(protocol, head, handle);
	}
	head_forget_field(head);
}

void cgi_forget_answer(struct cgi_answer *answer)
{
	head_release(&answer->head);
	*answer = (struct cgi_answer){0};
}

/* uWSGI repeats the sender's version here, so that may be 2.0 or 3.0. -1 for a bad line. */
static int status_in_line(const struct head *head)
{
	const char *end = head->name + head->name_length;
	const char *digit = memchr(head->name, ' ', head->name_length);
	int status = 0;

	while (digit && ++digit < end && isdigit((unsigned char)*digit) && status <= 999)
		status = status * 10 + (*digit - '0');
	return status ? status : -1;
}

static void end_header_line(struct cgi_answer *answer)
{
	struct head *head = answer->head;

	if (!answer->has_lines && head->name_length > 5 && memcmp(head->name, "http/", 5) == 0) {
		answer->has_status_line = true;
		answer->status = status_in_line(head);
	} else if (head_name_is(head, "status") && !answer->has_status_line) {
		int64_t status = head_value_number(head);

		answer->status = status >= 200 && status <= 999 ? (int)status : -1;
	} else if (head_name_is(head, "content-length")) {
		head->content_length = head_value_number(head);
	}
	answer->redirects |= head_name_is(head, "location");
	answer->compressed |= head_field_compresses(head);
	answer->has_lines = true;
	answer->in_value = false;
	head_forget_field(head);
}

/* RFC 3875: with no Status, a Location means 302, and anything else 200. */
static void end_answer_head(struct protocol *protocol, struct open_exchange *exchange,
			    struct cgi_answer *answer)
{
	int implied = answer->redirects ? 302 : 200;
	int status = answer->status ? answer->status : implied;
	int64_t content_length = answer->head->content_length;

	parser_status(protocol, exchange, status, answer->compressed);
	cgi_forget_answer(answer);
	if (exchange->has_final_status)
		*answer = (struct cgi_answer){.status = status, .content_length = content_length};
}

bool cgi_read_answer_head(struct protocol *protocol, struct open_exchange *exchange,
			  struct cgi_answer *answer, struct input *input)
{
	while (input->length && !exchange->has_final_status) {
		if (!answer->head)
			answer->head = head_acquire();
		if (!answer->head || !input->data)
			return false;

		struct head *head = answer->head;
		const uint8_t *byte = input_take(input, 1).data;
		bool is_blank =
			!answer->in_value && (!head->name_length || head_name_is(head, "\r"));

		if (*byte == '\n' && is_blank)
			end_answer_head(protocol, exchange, answer);
		else if (*byte == '\n')
			end_header_line(answer);
		else if (answer->in_value)
			head_add_value(head, byte, 1);
		else if (*byte == ':')
			answer->in_value = true;
		else
			head_add_name(head, byte, 1);
	}
	return true;
}
