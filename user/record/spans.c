#include "record/spans.h"

#include "base/array.h"

/* With a proxy, segments run in the order of their enum. Without one, only these can occur. */
static const enum segment direct_order[] = {
	SEGMENT_TCP,	SEGMENT_APP_BACKLOG, SEGMENT_TLS,     SEGMENT_SENDER,	SEGMENT_APP_WAIT,
	SEGMENT_UPLOAD, SEGMENT_DISPATCH,    SEGMENT_HANDLER, SEGMENT_DOWNLOAD,
};

static bool is_direct(const struct callback *callback)
{
	size_t others = 0;

	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		others += callback->segment_us[i] != NUMBER_NULL;
	for (size_t i = 0; i < ARRAY_SIZE(direct_order); i++)
		others -= callback->segment_us[direct_order[i]] != NUMBER_NULL;
	return !others;
}

size_t spans_lay_out(const struct callback *callback, struct span spans[SEGMENT_COUNT])
{
	bool direct = is_direct(callback);
	int64_t start_us = 0;
	size_t count = 0;

	for (size_t i = 0; i < (direct ? ARRAY_SIZE(direct_order) : SEGMENT_COUNT); i++) {
		enum segment segment = direct ? direct_order[i] : (enum segment)i;
		int64_t duration_us = callback->segment_us[segment];

		if (duration_us < 0)
			continue;
		spans[count++] = (struct span){segment, start_us, duration_us};
		start_us += duration_us;
	}
	return count;
}
