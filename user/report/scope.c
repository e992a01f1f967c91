#include "report/scope.h"

char *report_scope_note(char out[REPORT_SCOPE_NOTE_SIZE], const struct report_scope *scope)
{
	*out = '\0';
	if (scope->scope == SCOPE_UNRECOGNISED && !scope->is_empty)
		snprintf(out, REPORT_SCOPE_NOTE_SIZE, "%s", SCOPE_UNRECOGNISED_NOTE);
	else if (scope->other_requests)
		snprintf(out, REPORT_SCOPE_NOTE_SIZE,
			 "%lld other request%s left out; --all-requests takes every request.",
			 (long long)scope->other_requests,
			 scope->other_requests == 1 ? " was" : "s were");
	return out;
}

void report_scope_write(struct json *json, const struct report_scope *scope)
{
	json_text(json, "scope", scope_name(scope->scope));
	json_integer(json, "other_requests", scope->other_requests);
}
