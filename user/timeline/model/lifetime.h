/*
 * Allocates and frees every process, connection and exchange, and counts their bytes.
 *
 * Only lifetime_collect and bundle_pack free a connection or an exchange, and they run between
 * events. So a stage
 * can use any pointer that it has, whatever it has called meanwhile. A stage that lets go of one
 * asks for a review, and the next collection frees it unless something else still needs it.
 */
#pragma once

#include "timeline/model/model.h"

/* Finds the process, or makes it. */
struct process *lifetime_process(struct model *model, uint64_t tgid);
/* Frees the processes that have no connection and no exchange. */
void lifetime_sweep_processes(struct model *model);

/* It takes the place of a retired connection with the same id. `unix_path` may be NULL. */
struct conn *lifetime_new_conn(struct model *model, uint64_t id, const char *unix_path);
/* The connection's wire, which is made if need be. NULL past WIRES_MAX. */
struct wire *lifetime_wire(struct model *model, struct conn *conn);
/* After a record: forgets the retransmissions, and what ended before this time. It needs a wire. */
void lifetime_trim_wire(struct model *model, struct conn *conn, uint64_t mono_ns);
/* `upstream` is an inner connection's other end, which may outlive it; else NULL. */
void lifetime_give_conn(struct conn *conn, struct conn *upstream, struct process *process,
			struct tenant *tenant);
/* It has had a read or a write. */
void lifetime_use_conn(struct model *model, struct conn *conn);
/* Makes it the last of that list. */
void lifetime_list_conn(struct model *model, struct conn *conn, enum conn_list list);
/* Counts its bytes again. Call it after anything that it points to may have grown. */
void lifetime_weigh_conn(struct model *model, struct conn *conn);
/* The connection takes no more events. It lives on while it has exchanges, or is a dial. */
void lifetime_retire_conn(struct model *model, struct conn *conn);
void lifetime_review_conn(struct model *model, struct conn *conn);

/* Its role follows from the connection. The next collection frees it unless it is needed. */
struct exchange *lifetime_new_exchange(struct model *model, struct conn *conn);

/* Room for an exchange that lasts for one look. */
struct sketch {
	union {
		struct app_request app;
		struct proxy_request proxy;
		struct upstream_try upstream;
	};
	struct edge edge;
};

/* Makes the exchange that would be the connection's next. Nothing else learns of it. */
struct exchange *lifetime_sketch(struct model *model, struct conn *conn, struct sketch *sketch);

/* Changes the role of one that `may_be_proxys`, and that no list of apps' requests holds. */
struct proxy_request *lifetime_make_proxys(struct model *model, struct app_request *app);
/* Copies the path, as far as a record would show it. Call it at most once. */
void lifetime_keep_path(struct exchange *exchange, const char *path, size_t length);
/* Few handlers sleep, so a request has no `waits` until this is first called. */
struct waits *lifetime_waits(struct app_request *app);
/* Makes the exchange the youngest. */
void lifetime_renew(struct model *model, struct exchange *exchange);
/* If it is kept, its bytes are counted again. So call this too when it may have grown. */
void lifetime_review(struct model *model, struct exchange *exchange);
void lifetime_weigh_exchange(struct model *model, struct exchange *exchange);

/* For bundle.c: each takes one out of the model's lists and index, or puts it back. */
void lifetime_unlink_conn(struct model *model, struct conn *conn);
void lifetime_link_conn(struct model *model, struct conn *conn, enum conn_list list);
void lifetime_unlink_exchange(struct model *model, struct exchange *exchange);
void lifetime_link_exchange(struct model *model, struct exchange *exchange);

void lifetime_collect(struct model *model);
