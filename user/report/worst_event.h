/* One of the payments that fared worst, with its attempts. */
#pragma once

#include "report/event.h"
#include "report/lateness.h"

#define WORST_ATTEMPTS_MAX 100

/* The worst first. */
enum worst_fate {
	FATE_NEVER_ACKED,
	FATE_UNKNOWN, /* it failed, and nothing can show whether a later attempt is its retry */
	FATE_LATE,
	FATE_COUNT
};

struct worst_attempt {
	size_t number; /* from 1, in order of arrival */
	struct record record;
};

struct worst_event {
	enum worst_fate fate;
	/* Until the first attempt that was acknowledged; with none, until the last. */
	struct lateness lateness;
	bool is_acked;
	/* Each from the first attempt that has it. */
	char provider[RECORD_NAME_SIZE], type[RECORD_NAME_SIZE];
	char ids[ID_KIND_COUNT][RECORD_EVENT_ID_SIZE];
	size_t attempt_count;
	/* The first WORST_ATTEMPTS_MAX, and the one that `lateness` runs until if that is later. */
	size_t kept;
	/* Of those, the one whose sender's times to show: the first, unless `lateness` has others.
	 */
	size_t dated;
	struct worst_attempt attempts[];
};

/*
 * Copies what it needs, and is freed with free(). `unread` attempts came after those of `found`.
 * `may_be_acked` says that an attempt which is not among them may have acknowledged it.
 */
struct worst_event *worst_event_new(const struct story *story, const struct report_event *found,
				    size_t unread, bool may_be_acked);
