#include "timeline/notes.h"

#include "base/utf8.h"
#include "timeline/address.h"
#include "timeline/callback.h"

#define PEERS_MAX 8 /* for each outcome, in one period; further ones share a record */
#define OUTCOME_COUNT (CONNECTION_BACKLOG_OVERFLOW + 1)

struct tally {
	uint64_t count, first_mono_ns;
};

struct notes {
	struct peer_tally {
		struct tally tally;
		struct event_address client;
	} connections[OUTCOME_COUNT][PEERS_MAX + 1];
	struct {
		struct tally tally;
		char process[16];
	} unseen[UNSEEN_REASON_COUNT];
	struct tally lost;
	uint64_t written_mono_ns;
	/* How far each running total has been reported. */
	uint64_t kernel_lost, bodies_cut, refusals[REFUSAL_COUNT], misses[MISS_COUNT];
};

struct notes *notes_new(void)
{
	return timeline_alloc(sizeof(struct notes));
}

void notes_free(struct notes *notes)
{
	free(notes);
}

static void add(const struct timeline *timeline, struct tally *tally, uint64_t count)
{
	if (!tally->count)
		tally->first_mono_ns = timeline->now_mono_ns;
	tally->count += count;
}

void notes_connection(struct timeline *timeline, enum connection_outcome outcome,
		      const struct event_address *client, uint64_t count)
{
	struct peer_tally *peer = timeline->notes->connections[outcome], *rest = peer + PEERS_MAX;

	if (!client)
		peer = rest;
	while (peer < rest && peer->tally.count &&
	       memcmp(peer->client.ip, client->ip, sizeof(client->ip)) != 0)
		peer++;
	if (peer < rest && !peer->tally.count)
		peer->client = *client;
	add(timeline, &peer->tally, count);
}

void notes_unseen(struct timeline *timeline, const struct conn *conn, enum unseen_reason reason)
{
	struct notes *notes = timeline->notes;

	add(timeline, &notes->unseen[reason].tally, 1);
	if (conn->process)
		utf8_copy(notes->unseen[reason].process, sizeof(notes->unseen[reason].process),
			  conn->process->name, strlen(conn->process->name));
}

void notes_lost(struct timeline *timeline, uint64_t count)
{
	add(timeline, &timeline->notes->lost, count);
}

/* Fills in two of the record's fields, writes it, and starts the tally again. */
static void write_tally(struct timeline *timeline, struct record *record, struct tally *tally,
			int64_t *at, int64_t *count)
{
	const struct timeline_options *options = &timeline->options;

	if (!tally->count)
		return;
	*at = wall_us(tally->first_mono_ns,
		      options->wall_offset_ns(options->context, tally->first_mono_ns));
	*count = (int64_t)tally->count;
	tally->count = 0;
	options->emit(options->context, record);
}

static void write_loss(struct timeline *timeline, struct tally *tally, const char *where)
{
	struct record record;

	callback_start_record(timeline, &record, RECORD_LOSS);
	utf8_copy(record.loss.where, sizeof(record.loss.where), where, strlen(where));
	write_tally(timeline, &record, tally, &record.loss.at, &record.loss.events);
}

static uint64_t growth(uint64_t *reported, uint64_t total)
{
	uint64_t count = total - *reported;

	*reported = total;
	return count;
}

static void take_kernel_counts(struct timeline *timeline, const struct kernel_shared *shared)
{
	static const char *const places[MISS_COUNT] = {
		[MISS_SKIPPED] = "skipped", [MISS_PACKET] = "packet"};
	struct notes *notes = timeline->notes;
	struct tally lost = {growth(&notes->kernel_lost, shared->lost_events),
			     timeline->now_mono_ns};

	write_loss(timeline, &lost, "kernel");
	for (int miss = 0; miss < MISS_COUNT; miss++) {
		lost.count = growth(&notes->misses[miss], shared->misses[miss]);
		write_loss(timeline, &lost, places[miss]);
	}
	for (int refusal = 0; refusal < REFUSAL_COUNT; refusal++)
		notes_connection(
			timeline, notes_outcome(refusal), NULL,
			growth(&notes->refusals[refusal], shared->refusals_unsent[refusal]));
}

static void write_connections(struct timeline *timeline, enum connection_outcome outcome)
{
	struct record record;
	struct connection_record *connection = &record.connection;

	callback_start_record(timeline, &record, RECORD_CONNECTION);
	connection->outcome = outcome;
	for (size_t i = 0; i <= PEERS_MAX; i++) {
		struct peer_tally *peer = &timeline->notes->connections[outcome][i];

		address_format(connection->peer, &peer->client, NULL);
		write_tally(timeline, &record, &peer->tally, &connection->at, &connection->count);
	}
}

void notes_write(struct timeline *timeline, bool now)
{
	struct notes *notes = timeline->notes;
	struct record record;

	if (!now && timeline->now_mono_ns - notes->written_mono_ns < COALESCE_NS)
		return;
	notes->written_mono_ns = timeline->now_mono_ns;
	if (timeline->options.shared)
		take_kernel_counts(timeline, timeline->options.shared);
	notes_lost(timeline,
		   growth(&notes->bodies_cut, provider_set_dropped(timeline->options.providers)));
	write_loss(timeline, &notes->lost, "table");
	for (int outcome = CONNECTION_TLS_FAILED; outcome < OUTCOME_COUNT; outcome++)
		write_connections(timeline, outcome);
	callback_start_record(timeline, &record, RECORD_UNSEEN);
	for (int reason = UNSEEN_TLS_UNREADABLE; reason < UNSEEN_REASON_COUNT; reason++) {
		record.unseen.reason = reason;
		memcpy(record.unseen.process, notes->unseen[reason].process,
		       sizeof(record.unseen.process));
		write_tally(timeline, &record, &notes->unseen[reason].tally, &record.unseen.at,
			    &record.unseen.count);
	}
}
