#include "report/worst_event.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "record/judge.h"

static void name_event(struct worst_event *event, const struct report_event *found)
{
	snprintf(event->provider, sizeof(event->provider), "%s", found->provider);
	snprintf(event->type, sizeof(event->type), "%s", found->type);
	for (int kind = 0; kind < ID_KIND_COUNT; kind++)
		snprintf(event->ids[kind], sizeof(event->ids[kind]), "%s", found->ids[kind]);
}

struct worst_event *worst_event_new(const struct story *story, const struct report_event *found,
				    size_t unread, bool may_be_acked)
{
	const struct record *const *attempts = found->attempts;
	const struct first_arrival first = {attempts[0]->callback.arrived_at,
					    story_wrong_clock(story, attempts[0]->host)};
	size_t decisive = 0;
	bool has_failed = judge_is_failure(&attempts[0]->callback);

	while (decisive + 1 < found->count && !judge_is_acked(&attempts[decisive]->callback))
		has_failed |= judge_is_failure(&attempts[++decisive]->callback);

	int64_t paid_at = attempts[decisive]->callback.paid_at;
	bool is_acked = judge_is_acked(&attempts[decisive]->callback);
	size_t kept = MIN(found->count, WORST_ATTEMPTS_MAX) +
		      (decisive >= WORST_ATTEMPTS_MAX && (is_acked || !unread));
	struct worst_event *event =
		memory_checked(calloc(1, sizeof(*event) + kept * sizeof(*event->attempts)));

	event->is_acked = is_acked;
	if (is_acked || !has_failed)
		event->fate = FATE_LATE;
	else
		event->fate = may_be_acked || found->stands_alone ? FATE_UNKNOWN : FATE_NEVER_ACKED;
	event->lateness = lateness_of(story, attempts[decisive], &first);
	event->attempt_count = found->count + unread;
	event->kept = kept;
	for (size_t i = 0; i < kept; i++) {
		size_t index = i < WORST_ATTEMPTS_MAX ? i : decisive;

		event->attempts[i].number = index + 1;
		event->attempts[i].record = *attempts[index];
		if (index == decisive && paid_at != NUMBER_NULL &&
		    paid_at != attempts[0]->callback.paid_at)
			event->dated = i;
	}
	name_event(event, found);
	return event;
}
