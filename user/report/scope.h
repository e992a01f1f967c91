/* Which requests a result is about, as every form of output says it. */
#pragma once

#include "base/json.h"
#include "record/sorter.h"

struct report_scope {
	enum scope scope;
	bool is_empty;		/* no request was judged */
	int64_t other_requests; /* were read and left out */
};

/* A sentence or two for people, or "" where every request that was read is a judged callback. */
#define REPORT_SCOPE_NOTE_SIZE 256
char *report_scope_note(char out[REPORT_SCOPE_NOTE_SIZE], const struct report_scope *scope);
#define REPORT_SCOPE_NOTE(scope) report_scope_note((char[REPORT_SCOPE_NOTE_SIZE]){0}, (scope))

/* Adds "scope" and "other_requests" to the open object. */
void report_scope_write(struct json *json, const struct report_scope *scope);
