/* What all three stages know: the options, the time, and everything that is alive. */
#pragma once

#include "timeline/model/exchange.h"
#include "timeline/model/limits.h"
#include "timeline/model/options.h"
#include "timeline/model/shelf.h"

struct model {
	struct timeline_options options;
	uint64_t now_mono_ns;
	uint64_t doubt_until_mono_ns; /* DOUBT_NS after the latest loss of events */
	bool has_recognised;	      /* some request's provider */

	struct tenant *tenants; /* by key; kept by tenants.c */

	/* Kept by lifetime.c. */
	struct process *processes; /* by tgid */
	struct process nobody;	   /* stands for the process that has yet to accept a connection */
	struct index conns;	   /* by id, retired ones included, and packed ones not */
	struct conn *lists[LIST_COUNT]; /* each by listed_mono_ns */
	/* First those that were unpacked. From `first_in_order` on, by life.since_mono_ns. */
	struct exchange *exchanges, *first_in_order;
	size_t conn_count, wire_count;
	struct conn *conns_to_review;
	struct exchange *exchanges_to_review;

	/* Of connections, exchanges, processes, bundles and stubs, with malloc's share. */
	size_t bytes;
	size_t unread_body_bytes; /* of that, what provider/ may hold of unfinished requests */

	struct shelf shelf; /* kept by shelf.c */
	struct {
		struct index by_id;
		struct place *places;
		size_t count, next_bucket;
	} stubs; /* kept by stubs.c */
};

#define MODEL_FOREACH_CONN(model, conn)                                                            \
	for (int list_ = 0; list_ < LIST_COUNT; list_++)                                           \
		DL_FOREACH((model)->lists[list_], conn)

/* NULL for one that is packed. The two ends of an upstream connection are packed together. */
static inline struct conn *model_find_conn(const struct model *model, uint64_t id)
{
	return (struct conn *)index_find(&model->conns, id);
}

/* Whether plaintext may have passed through a function that could not be probed. */
static inline bool model_tls_is_partial(const struct model *model)
{
	return model->options.shared && model->options.shared->tls_is_partial;
}
