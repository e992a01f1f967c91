#include "timeline/look/look.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "timeline/conn/quiet.h"
#include "timeline/emit/segments.h"
#include "timeline/join/ending.h"
#include "timeline/join/identity.h"
#include "timeline/look/choice.h"
#include "timeline/look/describe.h"
#include "timeline/look/unopened.h"
#include "timeline/model/tenants.h"
#include "timeline/model/weight.h"

/* The array of them doubles as it grows, and qsort takes room as well. */
_Static_assert(2 * sizeof(struct glimpse) + 2 * sizeof(void *) <= WEIGHT_OF_GLIMPSE,
	       "WEIGHT_OF_GLIMPSE is too small");

struct look {
	struct looker looker;
	struct follower *follower;
	const struct open_judge *judge;
	struct open_callbacks *open;
	struct glimpse *glimpses;
	size_t count;
};

/* A sender that has left waits no more, though its record may take a moment longer. */
static bool is_open(const struct model *model, const struct exchange *exchange)
{
	return exchange_is_pending(exchange) && exchange->edge->is_wanted && !exchange->result &&
	       !exchange->conn->left_mono_ns && !ending_may_have_passed(model, exchange);
}

static bool is_traced(const struct model *model, const struct exchange *exchange)
{
	return tenant_standing_on(model, exchange->conn) == STANDING_TRACED;
}

static void add(struct look *look, const struct exchange *exchange, struct exchange *kept)
{
	uint64_t idle_ns;

	if (is_traced(look->follower->model, exchange))
		*ARRAY_PUSH(look->glimpses, look->count) =
			(struct glimpse){.conn_id = exchange->conn->id,
					 .exchange = kept,
					 .arrived_mono_ns = segments_arrival(exchange, &idle_ns)};
}

/* Most of a shop's open requests are passed over here, before any work is spent on them. */
static bool may_be_judged(const struct look *look, const struct exchange *exchange)
{
	const struct provider_facts *facts = exchange->edge->facts;
	const char *method = exchange->request.print.method;

	if (look->judge->scope == SCOPE_ALL || look->looker.joiner->model->options.path_count ||
	    exchange->is_opaque ||
	    (facts &&
	     (facts->provider || facts->event_id[0] || facts->payment_id[0] || facts->order_id[0])))
		return true;
	return !exchange->request.is_from_browser &&
	       (!strcmp(method, "POST") || !strcmp(method, "PUT"));
}

static void gather(struct look *look)
{
	struct model *model = look->looker.joiner->model;
	const struct parcel *parcel = NULL;
	struct exchange *exchange;
	struct sketch sketch;
	struct conn *conn;

	DL_FOREACH(model->exchanges, exchange)
		if (is_open(model, exchange) && may_be_judged(look, exchange))
			add(look, exchange, exchange);
	MODEL_FOREACH_CONN(model, conn)
	if (!conn->is_retired && (exchange = unopened_sketch(model, conn, &sketch)))
		add(look, exchange, NULL);
	while ((parcel = shelf_next_callback(&model->shelf, parcel)))
		*ARRAY_PUSH(look->glimpses, look->count) =
			(struct glimpse){.conn_id = parcel_docket(parcel)->conn_id,
					 .arrived_mono_ns = parcel_docket(parcel)->arrived_mono_ns,
					 .is_packed = true};
}

static int by_arrival(const void *a, const void *b)
{
	const struct glimpse *one = a, *other = b;

	if (one->arrived_mono_ns != other->arrived_mono_ns)
		return one->arrived_mono_ns < other->arrived_mono_ns ? -1 : 1;
	return (one->conn_id > other->conn_id) - (one->conn_id < other->conn_id);
}

/* Room for a request that has no exchange on the heap. */
union loan {
	struct sketch sketch;
	struct bundle bundle;
};

/* NULL for a packed callback that proves not to be open. */
static struct exchange *borrow(const struct look *look, const struct glimpse *glimpse,
			       union loan *loan)
{
	struct model *model = look->follower->model;

	if (!glimpse->is_packed)
		return glimpse->exchange
			       ?: unopened_sketch(model, model_find_conn(model, glimpse->conn_id),
						  &loan->sketch);
	quiet_unpack(look->follower, shelf_find(&model->shelf, glimpse->conn_id), &loan->bundle);

	struct exchange *callback = packable_callback(model, &loan->bundle);

	return is_open(model, callback) && is_traced(model, callback) ? callback : NULL;
}

static void give_back(const struct look *look, const struct glimpse *glimpse,
		      const union loan *loan)
{
	if (glimpse->is_packed)
		quiet_pack(look->follower, &loan->bundle);
}

/* Sets `is_callback`, as far as that can be told before the request has ended. */
static void sort_request(const struct look *look, struct callback *request)
{
	request->is_callback =
		sorter_truth(request, sorter_is_callback(look->judge->sorter, request));
}

/* Whether the request, which has its segments and has been sorted, counts as an open callback. */
static bool is_judged(const struct look *look, const struct exchange *exchange,
		      const struct callback *request, bool is_likely, bool is_being_answered)
{
	/* An answer that has begun and goes on is a stream, unless the request is a callback. */
	if (is_likely || is_being_answered)
		return is_likely && (!is_being_answered || judge_is_recognised(request));
	/* Bytes that have only just come are about to be read. */
	if (!exchange->request.began.mono_ns && exchange->request.first_byte_mono_ns)
		return false;
	return scope_has(look->judge->scope, request);
}

/* Returns false if it is no open callback. */
static bool glance(struct look *look, struct glimpse *glimpse, struct exchange *exchange)
{
	uint64_t now_mono_ns = look->looker.joiner->model->now_mono_ns;
	struct record record;
	struct label *label =
		exchange_is_pending(exchange) ? &exchange->edge->label : &exchange->conn->label;
	const struct draft draft = describe_request(&look->looker, exchange, &record);
	struct callback *request = &record.callback;
	struct position position = describe_stage(&look->looker, exchange, &draft);

	sort_request(look, request);
	glimpse->is_likely = sorter_is_likely(request) ||
			     (position.stage == SEGMENT_TLS && unopened_awaits_server(exchange) &&
			      request->total_us >= OPEN_OVERDUE_US);
	/* A path's name says nothing against a request that was read whole and not recognised. */
	if (look->judge->scope == SCOPE_CALLBACKS && request->read_whole == TRUTH_TRUE &&
	    request->is_callback != TRUTH_TRUE)
		return false;
	if (!is_judged(look, exchange, request, glimpse->is_likely, position.is_being_answered))
		return false;
	glimpse->stage = position.stage;
	glimpse->channel = (uint32_t)XXH3_64bits_withSeed(
		request->path, strlen(request->path),
		XXH3_64bits(request->provider, strlen(request->provider)) ^
			look->looker.joiner->model->options.run_id);
	glimpse->is_overdue = request->total_us >= OPEN_OVERDUE_US;
	/* A label outlasts unread bytes that prove to be no request. */
	glimpse->is_new = glimpse->is_overdue && label->overdue_mono_ns <= glimpse->arrived_mono_ns;
	if (glimpse->is_new)
		label->overdue_mono_ns = now_mono_ns;

	struct open_callbacks *open = look->open;
	int64_t *oldest_likely_us = &open->oldest_likely_us_in[position.stage];

	open->count++;
	open->count_in[position.stage]++;
	open->overdue += glimpse->is_overdue;
	open->overdue_in[position.stage] += glimpse->is_overdue;
	open->newly_overdue += glimpse->is_new;
	open->oldest_us = MAX(open->oldest_us, request->total_us);
	if (glimpse->is_likely)
		*oldest_likely_us = MAX(*oldest_likely_us, request->total_us);
	return true;
}

static void describe(struct look *look, const struct glimpse *glimpse, struct open_callback *open)
{
	union loan loan;

	describe_whole(&look->looker, borrow(look, glimpse, &loan), open);
	give_back(look, glimpse, &loan);
	sort_request(look, &open->record.callback);
	/* The look may have had steps left for only one of the two passes. */
	if (open->stage != glimpse->stage) {
		look->open->count_in[glimpse->stage]--;
		look->open->count_in[open->stage]++;
		look->open->overdue_in[glimpse->stage] -= glimpse->is_overdue;
		look->open->overdue_in[open->stage] += glimpse->is_overdue;
	}
	open->is_new = glimpse->is_new;
	open->is_likely = glimpse->is_likely;
	open->unlisted = glimpse->unlisted;
	open->unlisted_overdue = glimpse->unlisted_overdue;
}

void look_take(struct follower *follower, const struct open_judge *judge,
	       struct open_callback list[OPEN_LISTED_MAX], struct open_callbacks *open)
{
	const struct looker fresh = {follower->joiner, LOOK_STEPS_MAX, LOOK_CALLS_MAX,
				     LOOK_TWINS_MAX};
	struct look look = {.looker = fresh, .follower = follower, .judge = judge, .open = open};
	size_t kept = 0;

	*open = (struct open_callbacks){.list = list};
	identity_count(follower->joiner);
	gather(&look);
	if (look.count)
		qsort(look.glimpses, look.count, sizeof(*look.glimpses), by_arrival);
	for (size_t i = 0; i < look.count; i++) {
		struct glimpse *glimpse = &look.glimpses[i];
		union loan loan;
		struct exchange *exchange = borrow(&look, glimpse, &loan);

		if (exchange && glance(&look, glimpse, exchange))
			look.glimpses[kept++] = *glimpse;
		give_back(&look, glimpse, &loan);
	}
	choice_make(look.glimpses, kept);
	look.looker = fresh;
	for (size_t i = 0; i < kept; i++)
		if (look.glimpses[i].is_listed)
			describe(&look, &look.glimpses[i], &list[open->listed++]);
	free(look.glimpses);
}
