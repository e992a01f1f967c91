#include "view/terminal/earlier.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/array.h"
#include "base/text.h"

char *earlier_format(char out[EARLIER_TEXT_SIZE], const struct earlier_requests *earlier)
{
	static const char *const verbs[][2] = {
		[EVIDENCE_NULL] = {"may be", "may be"},
		[EVIDENCE_CERTAIN] = {"is", "are"},
		[EVIDENCE_INFERRED] = {"seems to be", "seem to be"},
	};
	ARRAY_COVERS(verbs, EVIDENCE_COUNT);
	bool is_plural = earlier->count != 1;

	snprintf(out, EARLIER_TEXT_SIZE,
		 "%" PRId64 " request%s from before the trace %s unanswered in %s, %s %s%s%s",
		 earlier->count, is_plural ? "s" : "", verbs[earlier->evidence][is_plural],
		 earlier->process, is_plural ? "the oldest for" : "for",
		 TEXT_DURATION(earlier->oldest_us), *earlier->peer ? ", while it waits for " : "",
		 earlier->peer);
	return out;
}
