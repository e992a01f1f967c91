#include "timeline/model/lifetime.h"

#include "base/array.h"
#include "timeline/model/tenants.h"
#include "timeline/model/weight.h"

static const size_t role_sizes[] = {
	[EXCHANGE_AT_PROXY] = sizeof(struct proxy_request),
	[EXCHANGE_TRY] = sizeof(struct upstream_try),
	[EXCHANGE_AT_APP] = sizeof(struct app_request),
};
ARRAY_COVERS(role_sizes, EXCHANGE_ROLE_COUNT);

union either_request {
	struct app_request app;
	struct proxy_request proxy;
};

/* Every reason for which an exchange is kept. Whoever ends one of them calls lifetime_review. */
static bool exchange_is_needed(const struct exchange *exchange)
{
	const struct proxy_request *request = exchange_at_proxy(exchange);
	const struct upstream_try *upstream = exchange_as_try(exchange);
	const struct app_request *app = exchange_at_app(exchange);

	return exchange->is_in_parser || exchange_is_pending(exchange) || exchange->caller ||
	       (request && request->is_matching) ||
	       (upstream &&
		(upstream->is_matching || upstream->source || upstream->keeps_receipt)) ||
	       (app && app->is_on_thread);
}

static bool conn_is_needed(const struct conn *conn)
{
	return !conn->is_retired || conn->is_dial || conn->exchanges;
}

/* glibc's calloc bypasses the per-thread cache, and gcc turns malloc and memset into calloc. */
static void *allocate(size_t size)
{
	void *block = memory_checked(malloc(size));

	explicit_bzero(block, size);
	return block;
}

struct process *lifetime_process(struct model *model, uint64_t tgid)
{
	struct process *process;

	HASH_FIND(hh, model->processes, &tgid, sizeof(tgid), process);
	if (!process) {
		process = allocate(sizeof(*process));
		process->tgid = tgid;
		model->bytes += weight_of_hashed(sizeof(*process));
		HASH_ADD(hh, model->processes, tgid, sizeof(process->tgid), process);
	}
	return process;
}

void lifetime_sweep_processes(struct model *model)
{
	struct process *process, *next;

	HASH_ITER(hh, model->processes, process, next) {
		if (!process->users) {
			/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads uthash */
			HASH_DEL(model->processes, process);
			free(process);
			model->bytes -= weight_of_hashed(sizeof(*process));
		}
	}
}

static void append_conn(struct model *model, struct conn *conn, enum conn_list list)
{
	conn->list = list;
	conn->is_stirred = list == LIST_STIRRED;
	conn->listed_mono_ns = model->now_mono_ns;
	DL_APPEND(model->lists[list], conn);
}

void lifetime_link_conn(struct model *model, struct conn *conn, enum conn_list list)
{
	index_add(&model->conns, &conn->entry);
	append_conn(model, conn, list);
}

void lifetime_unlink_conn(struct model *model, struct conn *conn)
{
	index_remove(&model->conns, &conn->entry);
	DL_DELETE(model->lists[conn->list], conn);
	conn->prev = conn->next = conn->review_next = NULL;
	conn->listed_mono_ns = 0;
}

void lifetime_list_conn(struct model *model, struct conn *conn, enum conn_list list)
{
	DL_DELETE(model->lists[conn->list], conn);
	append_conn(model, conn, list);
}

void lifetime_weigh_conn(struct model *model, struct conn *conn)
{
	size_t bytes = weight_of_conn(conn);

	model->bytes += bytes - conn->bytes;
	conn->bytes = bytes;
}

struct conn *lifetime_new_conn(struct model *model, uint64_t id, const char *unix_path)
{
	struct conn *retired = model_find_conn(model, id), *conn = allocate(sizeof(*conn));

	if (retired) {
		index_remove(&model->conns, &retired->entry);
		retired->id = 0;
	}
	conn->id = id;
	conn->used_mono_ns = model->now_mono_ns;
	if (unix_path)
		conn->path = memcpy(allocate(CONN_PATH_BYTES), unix_path, EVENT_PATH_SIZE);
	lifetime_link_conn(model, conn, LIST_ACTIVE);
	model->conn_count++;
	return conn;
}

static void hold_process(struct process **holder, struct process *process)
{
	if (*holder)
		(*holder)->users--;
	*holder = process;
	if (process)
		process->users++;
}

void lifetime_give_conn(struct conn *conn, struct conn *upstream, struct process *process,
			struct tenant *tenant)
{
	hold_process(&conn->process, process);
	tenants_hold(&conn->tenant, tenant);
	if (!upstream)
		return;
	hold_process(&upstream->peer_process, process);
	tenants_hold(&upstream->peer_tenant, tenant);
}

void lifetime_use_conn(struct model *model, struct conn *conn)
{
	conn->used_mono_ns = model->now_mono_ns;
	lifetime_list_conn(model, conn, conn->is_stirred ? LIST_STIRRED : LIST_ACTIVE);
}

void lifetime_retire_conn(struct model *model, struct conn *conn)
{
	conn->is_retired = true;
	model->conn_count--;
	lifetime_review_conn(model, conn);
}

void lifetime_review_conn(struct model *model, struct conn *conn)
{
	if (!conn->is_under_review)
		LL_PREPEND2(model->conns_to_review, conn, review_next);
	conn->is_under_review = true;
}

struct wire *lifetime_wire(struct model *model, struct conn *conn)
{
	if (!conn->wire && model->wire_count < WIRES_MAX) {
		conn->wire = allocate(sizeof(*conn->wire));
		model->wire_count++;
	}
	return conn->wire;
}

static void free_wire(struct model *model, struct conn *conn)
{
	model->wire_count -= conn->wire != NULL;
	free(conn->wire);
	conn->wire = NULL;
}

void lifetime_trim_wire(struct model *model, struct conn *conn, uint64_t mono_ns)
{
	struct wire *wire = conn->wire;

	wire->resent = 0;
	spans_forget(&wire->gaps, mono_ns);
	spans_forget(&wire->full, mono_ns);
	if (!wire->gaps.count && !wire->gaps.open_mono_ns && !wire->full.count &&
	    !wire->full.open_mono_ns)
		free_wire(model, conn);
}

static void free_conn(struct model *model, struct conn *conn)
{
	lifetime_unlink_conn(model, conn);
	model->bytes -= conn->bytes;
	hold_process(&conn->process, NULL);
	hold_process(&conn->peer_process, NULL);
	tenants_hold(&conn->tenant, NULL);
	tenants_hold(&conn->peer_tenant, NULL);
	free_wire(model, conn);
	free(conn->path);
	free(conn);
}

static enum exchange_role role_on(const struct conn *conn, const struct process *process)
{
	if (conn->side == SIDE_UPSTREAM)
		return EXCHANGE_TRY;
	return process->is_proxy ? EXCHANGE_AT_PROXY : EXCHANGE_AT_APP;
}

/* Takes an exchange that is all zeroes. */
static void place_on(struct model *model, struct conn *conn, struct exchange *exchange)
{
	exchange->conn = conn;
	exchange->process = conn->process ? conn->process : &model->nobody;
	exchange->role = role_on(conn, exchange->process);
	exchange->is_first = !conn->has_request;
	exchange->request.print.declared_length = -1;
	exchange->life.since_mono_ns = model->now_mono_ns;
	if (conn->has_exchange)
		exchange->reused = TRUTH_TRUE;
	else if (!conn->stream.is_midway)
		exchange->reused = TRUTH_FALSE;
}

struct exchange *lifetime_sketch(struct model *model, struct conn *conn, struct sketch *sketch)
{
	struct exchange *exchange = &sketch->app.exchange;

	memset(sketch, 0, sizeof(*sketch));
	place_on(model, conn, exchange);
	if (conn->side == SIDE_EDGE) {
		sketch->edge = (struct edge){.exchange = exchange, .label = conn->label};
		exchange->edge = &sketch->edge;
	}
	return exchange;
}

static void append_exchange(struct model *model, struct exchange *exchange)
{
	DL_APPEND(model->exchanges, exchange);
	if (!model->first_in_order)
		model->first_in_order = exchange;
}

void lifetime_link_exchange(struct model *model, struct exchange *exchange)
{
	DL_PREPEND(model->exchanges, exchange);
}

void lifetime_unlink_exchange(struct model *model, struct exchange *exchange)
{
	if (model->first_in_order == exchange)
		model->first_in_order = exchange->next;
	DL_DELETE(model->exchanges, exchange);
}

struct exchange *lifetime_new_exchange(struct model *model, struct conn *conn)
{
	struct process *process = conn->process ? conn->process : &model->nobody;
	enum exchange_role role = role_on(conn, process);
	bool is_edge = conn->side == SIDE_EDGE;
	bool may_be_proxys = role == EXCHANGE_AT_APP && process->is_either;
	size_t size = may_be_proxys ? sizeof(union either_request) : role_sizes[role];
	/* One block holds the role's struct, which starts with the exchange, and then the edge. */
	size_t block_size = size + (is_edge ? sizeof(struct edge) : 0);
	char *block = allocate(block_size);
	struct exchange *exchange = (struct exchange *)block;

	if (is_edge) {
		exchange->edge = (struct edge *)(block + size);
		exchange->edge->exchange = exchange;
	}
	place_on(model, conn, exchange);
	exchange->may_be_proxys = may_be_proxys;
	exchange->life.block_size = block_size;
	conn->has_request = conn->has_exchange = true;
	conn->is_stirred = false;
	process->users++;
	DL_APPEND2(conn->exchanges, exchange, conn_prev, conn_next);
	append_exchange(model, exchange);
	lifetime_review(model, exchange);
	return exchange;
}

void lifetime_keep_path(struct exchange *exchange, const char *path, size_t length)
{
	struct request *request = &exchange->request;

	request->path_length = length < RECORD_PATH_SIZE ? length : RECORD_PATH_SIZE;
	request->path = length <= sizeof(request->short_path) ? request->short_path
							      : allocate(request->path_length);
	if (length)
		memcpy(request->path, path, request->path_length);
}

struct waits *lifetime_waits(struct app_request *app)
{
	if (!app->waits)
		app->waits = allocate(sizeof(*app->waits));
	return app->waits;
}

void lifetime_renew(struct model *model, struct exchange *exchange)
{
	exchange->life.since_mono_ns = model->now_mono_ns;
	lifetime_unlink_exchange(model, exchange);
	append_exchange(model, exchange);
}

void lifetime_review(struct model *model, struct exchange *exchange)
{
	if (!exchange->life.is_under_review)
		LL_PREPEND2(model->exchanges_to_review, exchange, life.review_next);
	exchange->life.is_under_review = true;
}

static void free_role(struct model *model, struct exchange *exchange)
{
	struct proxy_request *request = exchange_at_proxy(exchange);
	struct upstream_try *upstream = exchange_as_try(exchange);
	struct app_request *app = exchange_at_app(exchange);

	if (upstream)
		provider_end(upstream->reading);
	if (request) {
		LL_FOREACH2(request->tries, upstream, next_try) {
			upstream->source = NULL;
			lifetime_review(model, &upstream->exchange);
		}
	} else if (upstream && upstream->callee) {
		upstream->callee->caller = NULL;
		lifetime_review(model, upstream->callee);
	} else if (app) {
		free(app->waits);
		free(app->calls);
	}
}

struct proxy_request *lifetime_make_proxys(struct model *model, struct app_request *app)
{
	struct exchange *exchange = &app->exchange;

	free_role(model, exchange);
	memset(exchange + 1, 0, sizeof(union either_request) - sizeof(*exchange));
	exchange->role = EXCHANGE_AT_PROXY;
	exchange->may_be_proxys = false;
	return exchange_at_proxy(exchange);
}

static void count_exchange(struct model *model, struct exchange *exchange, struct weight weight)
{
	model->bytes += (size_t)weight.bytes - exchange->life.bytes;
	exchange->life.bytes = weight.bytes;
	if (!exchange->edge)
		return;
	model->unread_body_bytes += (size_t)weight.body_bytes - exchange->edge->body_bytes;
	exchange->edge->body_bytes = weight.body_bytes;
}

void lifetime_weigh_exchange(struct model *model, struct exchange *exchange)
{
	count_exchange(model, exchange, weight_of_exchange(exchange));
}

static void free_exchange(struct model *model, struct exchange *exchange)
{
	free_role(model, exchange);
	DL_DELETE2(exchange->conn->exchanges, exchange, conn_prev, conn_next);
	lifetime_unlink_exchange(model, exchange);
	count_exchange(model, exchange, (struct weight){0});
	exchange->process->users--;
	lifetime_review_conn(model, exchange->conn);
	if (exchange->request.path != exchange->request.short_path)
		free(exchange->request.path);
	free(exchange);
}

void lifetime_collect(struct model *model)
{
	struct exchange *exchange;
	struct conn *conn;

	while ((exchange = model->exchanges_to_review)) {
		model->exchanges_to_review = exchange->life.review_next;
		exchange->life.is_under_review = false;
		if (exchange_is_needed(exchange))
			lifetime_weigh_exchange(model, exchange);
		else
			free_exchange(model, exchange);
	}
	while ((conn = model->conns_to_review)) {
		model->conns_to_review = conn->review_next;
		conn->is_under_review = false;
		if (conn_is_needed(conn))
			lifetime_weigh_conn(model, conn);
		else
			free_conn(model, conn);
	}
}
