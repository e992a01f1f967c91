/* What all three stages know: the options, the time, and everything that is alive. */
#pragma once

#include "timeline/model/exchange.h"
#include "timeline/model/limits.h"
#include "timeline/model/options.h"

struct model {
	struct timeline_options options;
	uint64_t now_mono_ns;
	uint64_t doubt_until_mono_ns; /* DOUBT_NS after the latest loss of events */

	struct tenant *tenants; /* by key; kept by tenants.c */

	/* Kept by lifetime.c. */
	struct process *processes;  /* by tgid */
	struct process nobody;	    /* stands for the process that has yet to accept a connection */
	struct conn *conns;	    /* by id, retired ones included */
	struct conn *conns_by_use;  /* not retired, least recently used first */
	struct exchange *exchanges; /* by life.since_mono_ns */
	size_t conn_count, exchange_count, wire_count;
	struct conn *conns_to_review;
	struct exchange *exchanges_to_review;
};

static inline struct conn *model_find_conn(const struct model *model, uint64_t id)
{
	struct conn *conn;

	HASH_FIND(hh, model->conns, &id, sizeof(id), conn);
	return conn;
}

/* Whether plaintext may have passed through a function that could not be probed. */
static inline bool model_tls_is_partial(const struct model *model)
{
	return model->options.shared && model->options.shared->tls_is_partial;
}
