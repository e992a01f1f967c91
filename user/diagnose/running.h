/*
 * The verdict of a running trace on what is happening now, open callbacks included. docs/live.md
 * has the rules. window.c judges the latest records and overdue.c the open callbacks, both by the
 * rules of any diagnosis. This decides when what they find has changed enough to say so.
 */
#pragma once

#include "diagnose/diagnosis.h"
#include "record/earlier.h"
#include "record/open.h"

struct running_verdict {
	const struct verdict *verdict; /* never NULL */
	const char *peer;   /* the service or upstream that it blames, or ""; escape it */
	int64_t from_at;    /* it judges the callbacks since then */
	int64_t changed_at; /* when it last came to say something else */
	bool is_new;	    /* that was at this look */
};

struct running;

/* `trace` is the diagnosis of the whole trace. It must last for as long as it is followed. */
struct running *running_new(const struct diagnosis *trace, int64_t at, int64_t now_mono_us);
void running_free(struct running *running);

/* Goes on behind another diagnosis of the same records, and forgets the requests judged so far. */
void running_follow(struct running *running, const struct diagnosis *trace);

/* Takes each record, just after the diagnosis that it follows has. */
void running_add(struct running *running, const struct record *record);

/* Call it about twice a second. The result is valid until the next call. */
struct running_verdict running_look(struct running *running, const struct open_callbacks *open,
				    const struct earlier_requests *earlier, int64_t now_mono_us);
