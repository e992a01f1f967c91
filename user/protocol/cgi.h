/* What FastCGI and uwsgi take from CGI: a request's variables, and an answer's header lines. */
#pragma once

#include "protocol/parser.h"

/* Takes the head's current field as a variable, and forgets it. `handle` may be NULL. */
void cgi_variable(struct protocol *protocol, struct head *head, void *handle);

/* Starts zeroed. */
struct cgi_answer {
	struct head *head;
	int64_t content_length; /* once it has its status; -1 where not declared */
	int status;
	bool has_lines, has_status_line, in_value, redirects, compressed;
};

/*
 * Takes bytes until the exchange has its final status. The header lines may follow an HTTP status
 * line. Returns false if it needs bytes that were not captured.
 */
bool cgi_read_answer_head(struct protocol *protocol, struct open_exchange *exchange,
			  struct cgi_answer *answer, struct input *input);
void cgi_forget_answer(struct cgi_answer *answer);
