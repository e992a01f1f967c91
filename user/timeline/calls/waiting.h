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
	bool is_behind_others; /* see record/open.h */
	bool is_in_doubt;      /* the handler may well have waited for some peer */
};

struct call_wait waiting_find(struct call_log *log, const struct waiter *waiter);
