#include "timeline/model/stubs.h"

#include "timeline/model/lifetime.h"
#include "timeline/model/tenants.h"
#include "timeline/model/weight.h"

static void hold_users(const struct place_facts *facts, int change)
{
	if (facts->process)
		facts->process->users += change;
	if (facts->peer_process)
		facts->peer_process->users += change;
	if (facts->tenant)
		facts->tenant->users += change;
	if (facts->peer_tenant)
		facts->peer_tenant->users += change;
}

/* The facts are hashed whole, so their padding has to be zero. */
static void describe(struct place_facts *facts, const struct conn *conn)
{
	const struct stream *stream = &conn->stream;

	memset(facts, 0, sizeof(*facts));
	facts->process = conn->process;
	facts->peer_process = conn->peer_process;
	facts->tenant = conn->tenant;
	facts->peer_tenant = conn->peer_tenant;
	facts->realm = conn->realm;
	facts->server = conn->server;
	if (conn->path)
		memcpy(facts->path, conn->path, sizeof(facts->path));
	facts->side = conn->side;
	facts->is_granted = conn->is_granted;
	facts->is_old = conn->is_old;
	facts->is_decrypted = stream->is_decrypted;
	facts->is_unseen = conn->is_unseen;
	facts->has_exchange = conn->has_exchange;
	facts->has_opaque_peer = conn->has_opaque_peer;
	facts->is_untouched = !stream->is_midway && !stream->is_decrypted &&
			      !stream->offset[READS] && !stream->offset[WRITES];
}

static struct place *hold_place(struct model *model, const struct place_facts *facts)
{
	uint64_t key = XXH3_64bits(facts, sizeof(*facts));
	struct place *place;

	HASH_FIND(hh, model->stubs.places, &key, sizeof(key), place);
	if (!place) {
		place = memory_checked(calloc(1, sizeof(*place)));
		place->key = key;
		place->facts = *facts;
		hold_users(facts, 1);
		HASH_ADD(hh, model->stubs.places, key, sizeof(key), place);
		model->bytes += weight_of_hashed(sizeof(*place));
	}
	place->users++;
	return place;
}

void stubs_add(struct model *model, const struct conn *conn, bool carries_no_requests)
{
	struct stub *stub = memory_checked(malloc(sizeof(*stub)));
	struct place_facts facts;

	if (model->stubs.count == STUBS_MAX)
		stubs_drop_any(model);
	describe(&facts, conn);
	facts.carries_no_requests = carries_no_requests;
	*stub = (struct stub){{.id = conn->id},
			      hold_place(model, &facts),
			      conn->peer_id,
			      conn->client,
			      conn->stream.read_seq};
	index_add(&model->stubs.by_id, &stub->entry);
	model->stubs.count++;
	model->bytes += weight_of_block(sizeof(*stub));
}

void stubs_drop(struct model *model, struct stub *stub)
{
	struct place *place = stub->place;

	index_remove(&model->stubs.by_id, &stub->entry);
	model->stubs.count--;
	model->bytes -= weight_of_block(sizeof(*stub));
	free(stub);
	if (--place->users)
		return;
	hold_users(&place->facts, -1);
	HASH_DEL(model->stubs.places, place);
	model->bytes -= weight_of_hashed(sizeof(*place));
	free(place);
}

/* A bucket's last is its oldest. */
void stubs_drop_any(struct model *model)
{
	struct index_entry *entry = NULL;

	while (!entry)
		entry = model->stubs.by_id.buckets[model->stubs.next_bucket++ % INDEX_BUCKETS];
	while (entry->next)
		entry = entry->next;
	stubs_drop(model, (struct stub *)entry);
}

struct conn *stubs_revive(struct model *model, struct stub *stub)
{
	const struct place_facts *facts = &stub->place->facts;
	struct conn *conn = lifetime_new_conn(model, stub->entry.id,
					      facts->server.is_unix ? facts->path : NULL);
	struct stream *stream = &conn->stream;

	hold_users(facts, 1);
	conn->process = facts->process;
	conn->peer_process = facts->peer_process;
	conn->tenant = facts->tenant;
	conn->peer_tenant = facts->peer_tenant;
	conn->realm = facts->realm;
	conn->server = facts->server;
	conn->side = facts->side;
	conn->is_granted = facts->is_granted;
	conn->is_old = facts->is_old;
	conn->is_unseen = facts->is_unseen;
	conn->has_request = conn->has_exchange = facts->has_exchange;
	conn->has_opaque_peer = facts->has_opaque_peer;
	conn->peer_id = stub->peer_id;
	conn->client = stub->client;
	stream->is_decrypted = facts->is_decrypted;
	stream->is_midway = stream->lacks_offset[READS] = stream->lacks_offset[WRITES] =
		!facts->is_untouched;
	stream->read_seq = stream->plain_seq = stream->front_seq = stub->read_seq;
	if (conn->side == SIDE_EDGE)
		arrivals_consume(&stream->arrivals, stub->read_seq);
	lifetime_review_conn(model, conn);
	stubs_drop(model, stub);
	return conn;
}
