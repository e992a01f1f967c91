/*
 * An app's own calls, and which of them each request waited for.
 *
 *     log.h     turns the kernel's steps into calls
 *     runs.h    finds those that lie inside a handler
 *     infer.h   judges whether they were the handler's
 *     waiting.h finds the one that a handler waits for at this moment
 *
 * A call that the handler's own thread made and slept for needs no judging, and is summed here.
 */
#pragma once

#include "timeline/calls/infer.h"
#include "timeline/calls/waiting.h"
#include "timeline/model/exchange.h"

struct calls;

struct calls *calls_new(void);
void calls_free(struct calls *calls);
size_t calls_weight(const struct calls *calls);

/*
 * Takes an event of `size` bytes, which is at least that of a struct call_event. `app` is the
 * request that the event's thread has to itself, or NULL.
 */
void calls_take(struct calls *calls, const struct call_event *event, size_t size,
		struct app_request *app);

/* Some events are missing. */
void calls_break(struct calls *calls, uint64_t mono_ns);

void calls_begin(struct calls *calls, const struct app_request *app);
void calls_end(struct calls *calls, struct app_request *app);
/* Undoes calls_begin, for what proved to be no request, or to begin later. */
void calls_withdraw(struct calls *calls, const struct app_request *app);

/* What a handler waited for, up to some time. */
struct calls_account {
	struct blame own; /* the peer for which its own thread waited longest */
	uint64_t all_own_ns;
	struct inference inferred;
	bool has_others_calls; /* its thread also read answers that the request never asked for */
};

/* It claims the calls that it infers, so call it only for a record that is to be written. */
struct calls_account calls_account(struct calls *calls, const struct app_request *app,
				   uint64_t to_mono_ns, bool is_cut);

/* The same with nothing inferred. */
struct calls_account calls_account_own(const struct calls *calls, const struct app_request *app,
				       uint64_t to_mono_ns);
/* The call that an open request waits for. `may_infer` allows a search of the whole log. */
struct call_wait calls_awaited(struct calls *calls, const struct app_request *app,
			       uint64_t now_mono_ns, bool may_infer);
/* A wait that the scheduler saw, for a call that had not ended. Adds the thread's other waits. */
struct blame calls_unended(struct calls *calls, const struct app_request *app,
			   const struct wait_event *wait, uint64_t waited_ns, uint64_t to_mono_ns);

/* NULL if it has been forgotten. */
const struct peer *calls_peer(struct calls *calls, uint32_t id);
