/* The call that an open request waits for at this moment. Nothing here changes a record. */
#pragma once

#include "timeline/calls/runs.h"
#include "timeline/model/exchange.h"

struct waiter {
	const struct app_request *app;
	const struct handling *handling; /* up to the present */
	bool has_thread;		 /* or a goroutine, to itself */
	bool may_infer;
};

struct call_wait {
	struct blame blame; /* no peer if none is known */
	enum evidence evidence;
	unsigned searched;     /* about how many calls an inference went through */
	bool is_behind_others; /* see record/open.h */
	bool is_in_doubt;      /* the handler may well have waited for some peer */
};

struct call_wait waiting_find(struct call_log *log, const struct waiter *waiter);
/*
 * The wait of a handler that has no call of its own, while requests for its path hang on one peer
 * and so seem to hold the connections or threads that it needs. No peer if that is not so.
 */
struct blame waiting_behind_others(struct call_log *log, const struct handling *handling);
