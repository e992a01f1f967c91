/* The payments that fared worst, each with its attempts. */
#pragma once

#include "store/reader.h"

#define WORST_EVENTS 10
#define WORST_ATTEMPTS_MAX 8

struct worst_event {
	int64_t span_us; /* from its first arrival to the last thing seen of it */
	bool retried;	 /* it may have attempts besides the one found so far */
	struct event_key key;
	/* Each from the first attempt that has it. */
	char provider[RECORD_NAME_SIZE], type[RECORD_NAME_SIZE];
	char ids[ID_KIND_COUNT][RECORD_EVENT_ID_SIZE];
	uint64_t attempts;
	size_t kept;
	/* `kept` of the attempts, in order of arrival: all, or the first ones and the latest. */
	struct record records[WORST_ATTEMPTS_MAX];
};

struct worst {
	struct failed_event *failed_events;
	size_t event_count;
	struct worst_event *slowest[WORST_EVENTS]; /* worst first */
	struct worst_event events[WORST_EVENTS];
};

struct worst *worst_new(void);
void worst_free(struct worst *worst);

/* Each judged request is surveyed, and then each is added. */
void worst_survey(struct worst *worst, const struct record *record);
void worst_add(struct worst *worst, const struct record *record);
/* Reads the attempts of the events that were chosen. False after the store has complained. */
bool worst_read(struct worst *worst, struct store *store, struct store_query query);

/* When a callback's request ended, or when it was handled or became visible if that was later. */
int64_t worst_done_at(const struct callback *callback);
