#include "timeline/model/bundle.h"

#include "timeline/model/chain.h"
#include "timeline/model/lifetime.h"
#include "timeline/model/squeeze.h"
#include "timeline/model/weight.h"

#define USUAL_BYTES_MAX 16384
#define PARCEL_WEIGHT_MIN 320
#define KEYS_MAX (BUNDLE_CONNS_MAX + 2 * BUNDLE_EXCHANGES_MAX)

/* Which sample a block is compared with. */
enum kind {
	KIND_CONN,				  /* for each side */
	KIND_PARSER = KIND_CONN + SIDE_COUNT,	  /* likewise */
	KIND_EXCHANGE = KIND_PARSER + SIDE_COUNT, /* for each role, without and with an edge */
	KIND_PATH = KIND_EXCHANGE + 2 * EXCHANGE_ROLE_COUNT,
	KIND_FACTS,
	KIND_WAITS,
	KIND_COUNT
};
_Static_assert(KIND_COUNT <= SHELF_SAMPLE_KINDS, "SHELF_SAMPLE_KINDS is too small");
_Static_assert(sizeof(struct sketch) <= sizeof(((struct sample *)0)->words),
	       "a sample is too small for the largest block");

/* One pass over a bundle, which packs it or unpacks it. */
struct pass {
	struct model *model;
	const struct bundle *bundle;
	struct sample *samples;
	bool is_packing;
	struct squeeze squeeze;
};

static bool add_conn(struct bundle *bundle, struct conn *conn)
{
	for (size_t i = 0; i < bundle->conn_count; i++)
		if (bundle->conns[i] == conn)
			return true;
	if (bundle->conn_count == BUNDLE_CONNS_MAX)
		return false;
	bundle->conns[bundle->conn_count++] = conn;
	return true;
}

static bool add_exchange(struct bundle *bundle, struct exchange *exchange)
{
	const struct proxy_request *request = exchange_at_proxy(exchange);
	const struct upstream_try *upstream = exchange_as_try(exchange);
	bool fits = bundle->exchange_count < BUNDLE_EXCHANGES_MAX;

	if (fits)
		bundle->exchanges[bundle->exchange_count++] = exchange;
	if (exchange->caller)
		fits &= add_conn(bundle, exchange->caller->exchange.conn);
	if (upstream && upstream->source)
		fits &= add_conn(bundle, upstream->source->exchange.conn);
	if (upstream && upstream->callee)
		fits &= add_conn(bundle, upstream->callee->conn);
	for (upstream = request ? request->tries : NULL; upstream; upstream = upstream->next_try)
		fits &= add_conn(bundle, upstream->exchange.conn);
	return fits;
}

bool bundle_gather(const struct model *model, struct conn *conn, struct bundle *bundle)
{
	bundle->conn_count = bundle->exchange_count = 0;
	add_conn(bundle, conn);
	for (size_t i = 0; i < bundle->conn_count; i++) {
		struct conn *peer = chain_peer(model, bundle->conns[i]);
		struct exchange *exchange;

		if (peer && !add_conn(bundle, peer))
			return false;
		DL_FOREACH2(bundle->conns[i]->exchanges, exchange, conn_next)
			if (!add_exchange(bundle, exchange))
				return false;
	}
	return true;
}

/* While it is packed, a pointer to an exchange is that one's place in the bundle, from 1. */
static void *translate(void *context, void *exchange)
{
	const struct pass *pass = context;
	uintptr_t place = 0;

	if (!exchange)
		return NULL;
	if (!pass->is_packing)
		return pass->bundle->exchanges[(uintptr_t)exchange - 1];
	while (pass->bundle->exchanges[place] != exchange)
		place++;
	return (void *)(place + 1); /* NOLINT(performance-no-int-to-ptr) */
}

static void translate_ties(struct pass *pass, struct exchange *exchange)
{
	struct proxy_request *request = exchange_at_proxy(exchange);
	struct upstream_try *upstream = exchange_as_try(exchange);

	exchange->caller = translate(pass, exchange->caller);
	if (request)
		request->tries = translate(pass, request->tries);
	if (!upstream)
		return;
	upstream->source = translate(pass, upstream->source);
	upstream->callee = translate(pass, upstream->callee);
	upstream->next_try = translate(pass, upstream->next_try);
}

static void pack_number(struct pass *pass, uint64_t number)
{
	squeeze_pack(&pass->squeeze, &number, &(uint64_t){0}, sizeof(number));
}

static uint64_t unpack_number(struct pass *pass)
{
	uint64_t number;

	squeeze_unpack(&pass->squeeze, &number, &(uint64_t){0}, sizeof(number));
	return number;
}

static void pack_block(struct pass *pass, enum kind kind, const void *block, size_t size)
{
	struct sample *sample = &pass->samples[kind];

	if (!sample->is_taken)
		memcpy(sample->words, block, size);
	sample->is_taken = true;
	squeeze_pack(&pass->squeeze, block, sample->words, size);
	pass->model->bytes -= weight_of_block(size);
}

static void *unpack_block(struct pass *pass, enum kind kind, size_t size)
{
	void *block = memory_checked(malloc(size));

	squeeze_unpack(&pass->squeeze, block, pass->samples[kind].words, size);
	pass->model->bytes += weight_of_block(size);
	return block;
}

/* Its owner is packed first, so the stale pointer there says whether a part follows. */
static void *move_part(struct pass *pass, enum kind kind, const void *block, size_t size)
{
	if (!block)
		return NULL;
	if (!pass->is_packing)
		return unpack_block(pass, kind, size);
	pack_block(pass, kind, block, size);
	free((void *)block);
	return NULL;
}

/* Any other part is rare or small, and stays where it is. */
static void move_conn_parts(struct pass *pass, struct conn *conn)
{
	conn->stream.parser =
		move_part(pass, KIND_PARSER + conn->side, conn->stream.parser, protocol_size());
	conn->path = move_part(pass, KIND_PATH, conn->path, CONN_PATH_BYTES);
}

static void move_exchange_parts(struct pass *pass, struct exchange *exchange)
{
	struct app_request *app = exchange_at_app(exchange);
	struct edge *edge = exchange->edge;

	if (edge && !edge->reading)
		edge->facts = move_part(pass, KIND_FACTS, edge->facts, sizeof(*edge->facts));
	if (app)
		app->waits = move_part(pass, KIND_WAITS, app->waits, sizeof(*app->waits));
}

/* What is needed to allocate an exchange, and to restore the pointers that packing clears. */
union shape {
	uint64_t number;
	struct {
		uint16_t block_size;
		uint8_t conn_place : 6, has_edge : 1, has_short_path : 1;
		uint8_t kind;
	};
};

static void pack_exchange(struct pass *pass, struct exchange *exchange)
{
	struct request *request = &exchange->request;
	struct edge *edge = exchange->edge;
	union shape shape = {0};

	shape.block_size = exchange->life.block_size;
	shape.has_edge = edge != NULL;
	shape.kind = KIND_EXCHANGE + 2 * exchange->role + shape.has_edge;
	shape.has_short_path = request->path == request->short_path;
	while (pass->bundle->conns[shape.conn_place] != exchange->conn)
		shape.conn_place++;
	lifetime_unlink_exchange(pass->model, exchange);
	exchange->prev = exchange->next = exchange->conn_prev = exchange->conn_next = NULL;
	exchange->life.review_next = NULL;
	exchange->conn = NULL;
	exchange->edge = NULL;
	if (edge)
		edge->exchange = NULL;
	if (shape.has_short_path)
		request->path = NULL;
	if (request->print.body.is_whole)
		memset(&request->print.hashing, 0, sizeof(request->print.hashing));
	translate_ties(pass, exchange);
	pack_number(pass, shape.number);
	pack_block(pass, shape.kind, exchange, shape.block_size);
	exchange->edge = edge;
	move_exchange_parts(pass, exchange);
}

static struct exchange *unpack_exchange(struct pass *pass)
{
	union shape shape = {unpack_number(pass)};
	struct exchange *exchange = unpack_block(pass, shape.kind, shape.block_size);

	if (shape.has_edge) {
		exchange->edge = (struct edge *)((char *)exchange + shape.block_size) - 1;
		exchange->edge->exchange = exchange;
	}
	if (shape.has_short_path)
		exchange->request.path = exchange->request.short_path;
	exchange->conn = pass->bundle->conns[shape.conn_place];
	DL_APPEND2(exchange->conn->exchanges, exchange, conn_prev, conn_next);
	lifetime_link_exchange(pass->model, exchange);
	move_exchange_parts(pass, exchange);
	return exchange;
}

static void pack_conn(struct pass *pass, struct conn *conn)
{
	lifetime_unlink_conn(pass->model, conn);
	conn->exchanges = NULL;
	conn->dial_prev = conn->dial_next = NULL;
	if (conn->stream.parser) {
		protocol_replace_handles(conn->stream.parser, translate, pass);
		protocol_unpin(conn->stream.parser);
	}
	pack_number(pass, conn->side);
	pack_block(pass, KIND_CONN + conn->side, conn, sizeof(*conn));
	move_conn_parts(pass, conn);
}

/* Shrinks what will stay on the heap. Returns a bound on the bytes that will be packed. */
static size_t prepare(struct model *model, const struct bundle *bundle)
{
	size_t bytes = sizeof(uint64_t);

	for (size_t i = 0; i < bundle->conn_count; i++) {
		struct conn *conn = bundle->conns[i];

		if (conn->stream.parser)
			protocol_rest(conn->stream.parser);
		arrivals_shrink(&conn->stream.arrivals);
		lifetime_weigh_conn(model, conn);
		bytes += sizeof(uint64_t) + sizeof(*conn) + protocol_size() + CONN_PATH_BYTES;
	}
	for (size_t i = 0; i < bundle->exchange_count; i++) {
		lifetime_weigh_exchange(model, bundle->exchanges[i]);
		bytes += sizeof(union shape) + bundle->exchanges[i]->life.bytes;
	}
	return bytes;
}

/* The only packed requests that a look meets are callbacks. */
static size_t weight_of_glimpses(const struct bundle *bundle, enum rank rank)
{
	size_t bytes = 0;

	for (size_t i = 0; i < bundle->exchange_count && rank != RANK_CALLBACK; i++)
		bytes += bundle->exchanges[i]->edge ? WEIGHT_OF_GLIMPSE : 0;
	return bytes;
}

/* Besides its sockets' events, those of a thread that it has to itself wake it, and its probes. */
static size_t find_keys(const struct model *model, const struct bundle *bundle,
			uint64_t keys[KEYS_MAX])
{
	size_t count = 0;

	for (size_t i = 0; i < bundle->conn_count; i++)
		keys[count++] = bundle->conns[i]->id;
	for (size_t i = 0; i < bundle->exchange_count; i++) {
		const struct exchange *exchange = bundle->exchanges[i];
		const struct app_request *app = exchange_at_app(exchange);

		if (app && app->is_on_thread && !app->absences_serial)
			keys[count++] = shelf_thread_key(exchange->process->tgid, app->thread);
		if (exchange->edge && exchange->edge->event_key && model->options.has_id_probe)
			keys[count++] = shelf_event_key(exchange->edge->event_key);
	}
	return count;
}

static uint64_t due_second(const struct model *model, const struct bundle *bundle)
{
	uint64_t since_mono_ns = model->now_mono_ns;

	for (size_t i = 0; i < bundle->exchange_count; i++)
		since_mono_ns = earlier(since_mono_ns, bundle->exchanges[i]->life.since_mono_ns);
	return (since_mono_ns + OPEN_MAX_NS) / SECOND_NS + 1;
}

/* A small block that lasts long also splits the free memory around it into useless holes. */
static size_t weight_of_parcel(const struct parcel *parcel)
{
	return later(weight_at(parcel), PARCEL_WEIGHT_MIN);
}

static size_t head_size(const struct parcel *parcel)
{
	return sizeof(*parcel) + parcel->key_count * sizeof(*parcel->keys) +
	       (parcel->rank == RANK_CALLBACK ? sizeof(struct docket) : 0);
}

static void pack_all(struct pass *pass)
{
	const struct bundle *bundle = pass->bundle;

	pack_number(pass, bundle->conn_count | bundle->exchange_count << 8);
	for (size_t i = 0; i < bundle->conn_count; i++)
		pack_conn(pass, bundle->conns[i]);
	for (size_t i = 0; i < bundle->exchange_count; i++)
		pack_exchange(pass, bundle->exchanges[i]);
	for (size_t i = 0; i < bundle->conn_count; i++)
		free(bundle->conns[i]);
	for (size_t i = 0; i < bundle->exchange_count; i++)
		free(bundle->exchanges[i]);
}

void bundle_pack(struct model *model, const struct bundle *bundle, enum rank rank,
		 const struct docket *docket)
{
	uint64_t keys[KEYS_MAX];
	const struct parcel head = {.due_second = due_second(model, bundle),
				    .rank = rank,
				    .key_count = find_keys(model, bundle, keys)};
	/* A large block from malloc would cost as much as the packing. */
	uint8_t usual[USUAL_BYTES_MAX];
	size_t bound = squeeze_bound(prepare(model, bundle));
	uint8_t *bytes = bound <= sizeof(usual) ? usual : memory_checked(malloc(bound));
	struct pass pass = {
		model, bundle, model->shelf.samples[rank_has_requests(rank)], true, {.at = bytes}};

	model->bytes -= weight_of_glimpses(bundle, rank);
	pack_all(&pass);

	size_t length = pass.squeeze.at - bytes;
	struct parcel *parcel = memory_checked(malloc(head_size(&head) + length + SQUEEZE_OVERRUN));

	*parcel = head;
	for (size_t i = 0; i < head.key_count; i++)
		parcel->keys[i].id = keys[i];
	if (rank == RANK_CALLBACK)
		*parcel_docket(parcel) = *docket;
	memset(mempcpy((char *)parcel + head_size(parcel), bytes, length), 0, SQUEEZE_OVERRUN);
	if (bytes != usual)
		free(bytes);
	model->bytes += weight_of_parcel(parcel);
	shelf_add(&model->shelf, parcel);
}

void bundle_unpack(struct model *model, struct parcel *parcel, struct bundle *bundle)
{
	struct pass pass = {model,
			    bundle,
			    model->shelf.samples[rank_has_requests(parcel->rank)],
			    false,
			    {.at = (uint8_t *)parcel + head_size(parcel)}};
	uint64_t counts = unpack_number(&pass);

	shelf_remove(&model->shelf, parcel);
	bundle->conn_count = counts & 255;
	bundle->exchange_count = counts >> 8;
	for (size_t i = 0; i < bundle->conn_count; i++) {
		struct conn *conn = bundle->conns[i] =
			unpack_block(&pass, KIND_CONN + unpack_number(&pass), sizeof(*conn));

		move_conn_parts(&pass, conn);
		lifetime_link_conn(model, conn, LIST_STIRRED);
	}
	for (size_t i = 0; i < bundle->exchange_count; i++)
		bundle->exchanges[i] = unpack_exchange(&pass);
	for (size_t i = 0; i < bundle->exchange_count; i++)
		translate_ties(&pass, bundle->exchanges[i]);
	for (size_t i = 0; i < bundle->conn_count; i++) {
		struct protocol *parser = bundle->conns[i]->stream.parser;

		if (!parser)
			continue;
		protocol_pin(parser);
		protocol_replace_handles(parser, translate, &pass);
	}
	model->bytes += weight_of_glimpses(bundle, parcel->rank);
	model->bytes -= weight_of_parcel(parcel);
	free(parcel);
}
