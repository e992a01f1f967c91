#include "timeline/emit/counts.h"

#include "base/array.h"
#include "protocol/alert.h"
#include "timeline/emit/address.h"
#include "timeline/model/tenants.h"

#define PEERS_MAX 8	/* for each outcome, in one period; further ones share a record */
#define FATES_MAX 16	/* such shared records; further ones share one that gives no reason */
#define TALLIES_MAX 256 /* containers in one period; further ones are counted with no name */

struct counter {
	uint64_t count, first_mono_ns;
};

/* What one container has had in this period. */
struct tally {
	struct container container;
	struct peer_counter {
		struct counter counter;
		struct event_address client;
		struct fate fate;
	} connections[CONNECTION_OUTCOME_COUNT][PEERS_MAX + FATES_MAX + 1];
	struct {
		struct counter counter;
		char process[16];
	} unseen[UNSEEN_REASON_COUNT];
	struct tally *next;
};

struct counts {
	struct tally outside; /* of no container; it heads the list, and stays */
	struct counter lost;
	int64_t unwanted;
	uint64_t written_mono_ns;
	/* How far each running total has been reported. */
	uint64_t kernel_lost, bodies_cut, refusals[REFUSAL_COUNT], misses[MISS_COUNT];
};

/* The `where` of each loss record that comes from a miss. */
static const char *const miss_places[] = {[MISS_SKIPPED] = "skipped", [MISS_PACKET] = "packet"};
ARRAY_COVERS(miss_places, MISS_COUNT);

static const struct fate refusal_outcomes[] = {
	[REFUSAL_FIREWALL] = {.outcome = CONNECTION_FIREWALL_DROP},
	[REFUSAL_BACKLOG] = {.outcome = CONNECTION_BACKLOG_OVERFLOW},
};
ARRAY_COVERS(refusal_outcomes, REFUSAL_COUNT);

struct counts *counts_new(void)
{
	return memory_checked(calloc(1, sizeof(struct counts)));
}

size_t counts_weight(const struct counts *counts)
{
	size_t bytes = sizeof(*counts);

	for (const struct tally *tally = counts->outside.next; tally; tally = tally->next)
		bytes += sizeof(*tally);
	return bytes;
}

static void free_tallies(struct counts *counts)
{
	for (struct tally *tally; (tally = counts->outside.next); free(tally))
		counts->outside.next = tally->next;
}

void counts_free(struct counts *counts)
{
	free_tallies(counts);
	free(counts);
}

static void add(const struct emitter *emitter, struct counter *counter, uint64_t count)
{
	if (!counter->count)
		counter->first_mono_ns = emitter->model->now_mono_ns;
	counter->count += count;
}

/* NULL for a tenant that is not known to be traced. */
static struct tally *find_tally(struct emitter *emitter, const struct tenant *tenant,
				bool is_granted)
{
	enum standing standing = tenant_standing(emitter->model, tenant, is_granted);
	const struct container *container = tenant_container(tenant);
	struct tally **tally = &emitter->counts->outside.next;
	int count = 0;

	if (standing == STANDING_IN_DOUBT)
		counts_lost(emitter, 1);
	if (standing != STANDING_TRACED)
		return NULL;
	for (; *container->name && *tally; tally = &(*tally)->next, count++)
		if (!strcmp((*tally)->container.id, container->id) &&
		    !strcmp((*tally)->container.name, container->name))
			return *tally;
	if (!*container->name || count == TALLIES_MAX)
		return &emitter->counts->outside;
	*tally = memory_checked(calloc(1, sizeof(**tally)));
	(*tally)->container = *container;
	return *tally;
}

/* The first of these that is free, or that has this fate and this peer's IP address; or NULL. */
static struct peer_counter *find_counter(struct peer_counter *peers, size_t count, struct fate fate,
					 const struct event_address *client)
{
	for (struct peer_counter *peer = peers; peer < peers + count; peer++) {
		if (!peer->counter.count)
			*peer = (struct peer_counter){.client = *client, .fate = fate};
		if (peer->fate.gave_up == fate.gave_up && peer->fate.alert == fate.alert &&
		    !memcmp(peer->client.ip, client->ip, sizeof(client->ip)))
			return peer;
	}
	return NULL;
}

/* `tally` and `client` may be NULL. */
static void add_connections(struct emitter *emitter, struct tally *tally, struct fate fate,
			    const struct event_address *client, uint64_t count)
{
	static const struct event_address nobody;

	if (!tally)
		return;

	struct peer_counter *peers = tally->connections[fate.outcome];
	struct peer_counter *peer = client ? find_counter(peers, PEERS_MAX, fate, client) : NULL;

	/* Its sender tries again by itself, and may get in after the trace has ended. */
	if (count && fate.outcome == CONNECTION_BACKLOG_OVERFLOW)
		emitter_note_blindness(emitter);
	if (!peer)
		peer = find_counter(peers + PEERS_MAX, FATES_MAX, fate, &nobody);
	add(emitter, peer ? &peer->counter : &peers[PEERS_MAX + FATES_MAX].counter, count);
}

void counts_connection(struct emitter *emitter, struct fate fate, const struct conn *conn)
{
	add_connections(emitter, find_tally(emitter, conn->tenant, conn->is_granted), fate,
			&conn->client, 1);
}

void counts_refusal(struct emitter *emitter, const struct refusal_event *event,
		    const struct tenant *tenant)
{
	if (event->refusal < REFUSAL_COUNT)
		add_connections(emitter, find_tally(emitter, tenant, event->is_granted),
				refusal_outcomes[event->refusal], &event->client, 1);
}

void counts_unseen(struct emitter *emitter, const struct conn *conn, enum unseen_reason reason)
{
	struct tally *tally = find_tally(emitter, conn->tenant, conn->is_granted);

	if (!tally)
		return;
	add(emitter, &tally->unseen[reason].counter, 1);
	if (reason != UNSEEN_NOT_HTTP)
		emitter_note_blindness(emitter);
	if (conn->process)
		COPY_TEXT(tally->unseen[reason].process, conn->process->name);
}

void counts_unwanted(struct emitter *emitter)
{
	emitter->counts->unwanted++;
}

void counts_lost(struct emitter *emitter, uint64_t count)
{
	add(emitter, &emitter->counts->lost, count);
	if (count)
		emitter_note_blindness(emitter);
}

/* Fills in two of the record's fields, writes it, and starts the counter again. */
static void write_counter(struct emitter *emitter, struct record *record, struct counter *counter,
			  int64_t *at, int64_t *count)
{
	if (!counter->count)
		return;
	*at = wall_us(counter->first_mono_ns,
		      emitter_wall_offset_ns(emitter, counter->first_mono_ns));
	*count = (int64_t)counter->count;
	counter->count = 0;
	emitter_send(emitter, record);
}

static void write_loss(struct emitter *emitter, struct counter *counter, const char *where)
{
	struct record record;

	emitter_start_record(emitter, &record, RECORD_LOSS);
	COPY_TEXT(record.loss.where, where);
	write_counter(emitter, &record, counter, &record.loss.at, &record.loss.events);
}

static uint64_t growth(uint64_t *reported, uint64_t total)
{
	uint64_t count = total - *reported;

	*reported = total;
	return count;
}

static void take_kernel_counts(struct emitter *emitter, const struct kernel_shared *shared)
{
	struct counts *counts = emitter->counts;
	struct counter lost = {growth(&counts->kernel_lost, shared->lost_events),
			       emitter->model->now_mono_ns};

	write_loss(emitter, &lost, "kernel");
	for (int miss = 0; miss < MISS_COUNT; miss++) {
		lost.count = growth(&counts->misses[miss], shared->misses[miss]);
		write_loss(emitter, &lost, miss_places[miss]);
	}
	for (int refusal = 0; refusal < REFUSAL_COUNT; refusal++)
		add_connections(
			emitter, &counts->outside, refusal_outcomes[refusal], NULL,
			growth(&counts->refusals[refusal], shared->refusals_unsent[refusal]));
}

static void write_connections(struct emitter *emitter, struct tally *tally,
			      enum connection_outcome outcome)
{
	struct record record;
	struct connection_record *connection = &record.connection;

	emitter_start_record(emitter, &record, RECORD_CONNECTION);
	connection->outcome = outcome;
	connection->container = tally->container;
	for (size_t i = 0; i <= PEERS_MAX + FATES_MAX; i++) {
		struct peer_counter *peer = &tally->connections[outcome][i];

		if (!peer->counter.count)
			continue;
		connection->other_requests = emitter->counts->unwanted ?: NUMBER_NULL;
		emitter->counts->unwanted = 0;
		connection->gave_up = peer->fate.gave_up;
		alert_name(peer->fate.alert, connection->alert, sizeof(connection->alert));
		address_format(connection->peer, &peer->client, NULL);
		write_counter(emitter, &record, &peer->counter, &connection->at,
			      &connection->count);
	}
}

static void write_tally(struct emitter *emitter, struct tally *tally)
{
	struct record record;

	for (int outcome = CONNECTION_NULL + 1; outcome < CONNECTION_OUTCOME_COUNT; outcome++)
		write_connections(emitter, tally, outcome);
	emitter_start_record(emitter, &record, RECORD_UNSEEN);
	record.unseen.container = tally->container;
	for (int reason = UNSEEN_NULL + 1; reason < UNSEEN_REASON_COUNT; reason++) {
		record.unseen.reason = reason;
		memcpy(record.unseen.process, tally->unseen[reason].process,
		       sizeof(record.unseen.process));
		write_counter(emitter, &record, &tally->unseen[reason].counter, &record.unseen.at,
			      &record.unseen.count);
	}
}

void counts_write(struct emitter *emitter, bool now)
{
	struct counts *counts = emitter->counts;

	if (!now && emitter->model->now_mono_ns - counts->written_mono_ns < COALESCE_NS)
		return;
	counts->written_mono_ns = emitter->model->now_mono_ns;
	if (emitter->model->options.shared)
		take_kernel_counts(emitter, emitter->model->options.shared);
	counts_lost(emitter, growth(&counts->bodies_cut,
				    provider_set_dropped(emitter->model->options.providers)));
	write_loss(emitter, &counts->lost, "table");
	for (struct tally *tally = &counts->outside; tally; tally = tally->next)
		write_tally(emitter, tally);
	free_tallies(counts);
}
