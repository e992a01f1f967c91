#include "discover/holding.h"

#include <stdlib.h>

/* A call is taken for a request's if it began this soon after the request came. */
#define QUERY_LEAD_US SECOND_US
#define CALL_LEAD_US (250 * MS_US)
/* A worker with one thread may have worked this long before it came to wait. */
#define WORKER_LEAD_US (5 * SECOND_US)
#define TICK_US (12 * MS_US)
/* Among so many quiet connections of about its age, a call meets one by chance. */
#define CROWD 4
#define CROWD_SPAN_US (2 * SECOND_US)
/* So many queries that are stuck at once are no chance. */
#define PILE 3
#define WAITS_MAX 512

static void mark(struct held_connection *connection, enum evidence evidence)
{
	if (!connection->evidence || evidence == EVIDENCE_CERTAIN)
		connection->evidence = evidence;
	connection->is_unanswered = true;
}

static bool is_clear(enum turn turn)
{
	return turn >= TURN_SENDER_LAST;
}

/* What a TCP connection shows by itself. */
static void judge_alone(const struct holding *holding, struct held_connection *connection)
{
	enum turn turn = connection->turn;
	bool is_unwatched = connection->reader == READER_NONE;
	bool has_all_come = is_unwatched || connection->sender_has_left ||
			    (connection->is_behind && holding->gets_whole_bodies);

	/* The last bytes of a sender that has left may be its goodbye in TLS. */
	if (connection->sender_has_left && turn != TURN_NEVER_ANSWERED)
		return;
	if (turn == TURN_NEVER_ANSWERED ? has_all_come
					: is_unwatched && turn >= TURN_SENDER_JUST_LAST)
		mark(connection, EVIDENCE_CERTAIN);
	else if (is_clear(turn) || (is_unwatched && (turn == TURN_TIED || connection->may_be_tls)))
		mark(connection, EVIDENCE_NULL);
}

/* Whether the wait began just after the connection's latest bytes came. */
static bool follows(const struct held_wait *wait, const struct held_connection *connection)
{
	int64_t lead_us = connection->age_us - wait->us;
	bool is_sure = wait->kind == ASKING_QUERY || connection->reader == READER_NONE;

	/* In HTTP/2, the sender acknowledges the server's settings after its request. */
	return lead_us >= (connection->may_be_tls ? -TURNS_MOMENT_MS * MS_US : -TICK_US) &&
	       lead_us <= (is_sure ? QUERY_LEAD_US : CALL_LEAD_US);
}

/* Whether a call of this kind can add anything to what the connection shows. */
static bool can_explain(enum asking kind, const struct held_connection *connection)
{
	if (connection->turn == TURN_ANSWERED || connection->reader == READER_THREAD)
		return false;
	return connection->is_unanswered || kind == ASKING_QUERY ||
	       (kind == ASKING_BLOCKED && connection->reader == READER_NONE) ||
	       (kind == ASKING_OPENED &&
		(connection->may_be_tls || connection->turn > TURN_SERVER_JUST_LAST));
}

static bool is_better(const struct held_wait *wait, const struct held_connection *a,
		      const struct held_connection *b)
{
	if (a->is_unanswered != b->is_unanswered)
		return a->is_unanswered;
	if (a->turn != b->turn)
		return a->turn > b->turn;
	return llabs(a->age_us - wait->us) < llabs(b->age_us - wait->us);
}

static bool is_crowded(const struct held_connection *list, size_t count,
		       const struct held_wait *wait)
{
	size_t near = 0;

	for (size_t i = 0; i < count && near <= CROWD; i++)
		near += list[i].turn && !list[i].is_unanswered &&
			llabs(list[i].age_us - wait->us) <= CROWD_SPAN_US;
	return near > CROWD;
}

static bool has_pile(const struct holding *holding)
{
	return holding->wait_count >= PILE && holding->waits[PILE - 1].kind == ASKING_QUERY;
}

/* What a connection and the call that followed its bytes show together. */
static enum evidence weigh(const struct held_connection *connection, enum asking kind,
			   bool may_be_chance)
{
	/* Without TLS, what the server sent last was an answer, or an acknowledgement of h2c. */
	if (connection->turn == TURN_SERVER_JUST_LAST && !connection->may_be_tls)
		return EVIDENCE_NULL;
	if (kind >= ASKING_BLOCKED && connection->reader == READER_NONE)
		return EVIDENCE_INFERRED;
	if (kind >= ASKING_ASKED && connection->turn == TURN_NEVER_ANSWERED)
		return EVIDENCE_INFERRED;
	return kind == ASKING_QUERY && (is_clear(connection->turn) || !may_be_chance)
		       ? EVIDENCE_INFERRED
		       : EVIDENCE_NULL;
}

static void match_call(struct holding *holding, struct held_wait *call)
{
	struct held_connection *best = NULL;

	for (size_t i = 0; i < holding->connection_count; i++) {
		struct held_connection *each = &holding->connections[i];
		/* A worker with one thread can be blocked for no other request. */
		bool is_own = holding->is_dedicated && each->reader == READER_NONE &&
			      call->kind >= ASKING_BLOCKED;

		if (!each->is_unix && !each->wait && can_explain(call->kind, each) &&
		    (is_own || follows(call, each)) && (!best || is_better(call, each, best)))
			best = each;
	}
	if (!best)
		return;

	bool may_be_chance = !has_pile(holding) &&
			     is_crowded(holding->connections, holding->connection_count, call);

	if (may_be_chance && call->kind == ASKING_OPENED && !best->is_unanswered)
		return;
	mark(best, weigh(best, call->kind, may_be_chance));
	best->wait = call;
	call->is_taken = true;
}

/* The proxy's connection on which a request came just before the wait began; or NULL. */
static struct held_connection *find_sender(struct held_edge *edge, const struct held_wait *wait,
					   enum reader reader, bool is_own)
{
	struct held_connection *best = NULL;

	for (size_t i = 0; i < edge->quiet_count; i++) {
		struct held_connection *each = &edge->quiet[i];
		bool is_recent = is_own && each->turn == TURN_NEVER_ANSWERED &&
				 each->age_us >= wait->us &&
				 each->age_us <= wait->us + WORKER_LEAD_US;

		each->reader = reader;
		if (!each->is_unanswered && (is_recent || follows(wait, each)) &&
		    (!best || is_better(wait, each, best)))
			best = each;
	}
	return best;
}

/* Returns whether the wait is taken for that of the unix socket's request. */
static bool match_unix(const struct holding *holding, struct held_edge *edge,
		       struct held_connection *connection, const struct held_wait *wait)
{
	bool is_unwatched = connection->reader == READER_NONE;
	bool is_own = holding->is_dedicated && is_unwatched;

	if (!is_unwatched && wait->kind < ASKING_ASKED)
		return false;

	struct held_connection *sender = find_sender(edge, wait, connection->reader, is_own);
	bool may_be_chance = !has_pile(holding) && is_crowded(edge->quiet, edge->quiet_count, wait);

	if ((is_own && wait->kind >= ASKING_BLOCKED) ||
	    (is_unwatched && sender && is_clear(sender->turn)))
		mark(connection, EVIDENCE_INFERRED);
	else if (sender &&
		 (wait->kind == ASKING_QUERY || (wait->kind == ASKING_BLOCKED && is_unwatched) ||
		  (wait->kind >= ASKING_ASKED && sender->turn == TURN_NEVER_ANSWERED)))
		mark(connection, weigh(sender, wait->kind, may_be_chance));
	else if (sender && is_unwatched &&
		 (sender->may_be_tls || sender->turn > TURN_SERVER_JUST_LAST) &&
		 (is_own || (!may_be_chance && !edge->streams)))
		mark(connection, EVIDENCE_NULL);
	else
		return false;
	if (sender)
		sender->is_unanswered = true;
	connection->age_us = wait->us;
	connection->wait = wait;
	return true;
}

/*
 * A unix socket whose request no wait explains, as when the handler computes. Unless its worker
 * is asleep it has no age, and counts only if later looks find it too.
 */
static void judge_ageless(const struct holding *holding, struct held_edge *edge,
			  struct held_connection *connection)
{
	bool is_own = holding->is_dedicated && connection->reader == READER_NONE;

	if (connection->reader == READER_NONE && edge->streams) {
		edge->streams--;
		return;
	}
	for (size_t i = 0; i < edge->quiet_count; i++) {
		struct held_connection *sender = &edge->quiet[i];

		if (!sender->is_unanswered &&
		    (is_clear(sender->turn) || (is_own && sender->may_be_tls))) {
			sender->is_unanswered = true;
			if (is_own && holding->wait_count && holding->waits->us >= OPEN_OVERDUE_US)
				connection->age_us = holding->waits->us;
			mark(connection, EVIDENCE_NULL);
			return;
		}
	}
}

static void judge_unix(struct holding *holding, struct held_edge *edge, enum reader reader)
{
	size_t next = 0, tried = 0;

	for (size_t i = 0; i < holding->connection_count && tried < WAITS_MAX; i++) {
		struct held_connection *each = &holding->connections[i];

		if (!each->is_unix || each->reader != reader)
			continue;
		tried++;
		for (; next < holding->wait_count && !each->wait; next++) {
			struct held_wait *wait = &holding->waits[next];

			if (!wait->is_taken && wait->us >= OPEN_OVERDUE_US)
				wait->is_taken = match_unix(holding, edge, each, wait);
		}
		if (!each->wait)
			judge_ageless(holding, edge, each);
	}
}

static int surest_then_oldest(const void *left, const void *right)
{
	const struct held_wait *a = left, *b = right;

	if (a->kind != b->kind)
		return (int)b->kind - (int)a->kind;
	return (a->us < b->us) - (a->us > b->us);
}

void holding_judge(struct holding *holding, struct held_edge *edge)
{
	if (holding->wait_count)
		qsort(holding->waits, holding->wait_count, sizeof(*holding->waits),
		      surest_then_oldest);
	if (holding->wait_count > WAITS_MAX)
		holding->wait_count = WAITS_MAX;
	for (size_t i = 0; i < holding->connection_count; i++) {
		struct held_connection *each = &holding->connections[i];

		/* A thread that is blocked on the connection waits for the sender. */
		if (each->turn && each->reader != READER_THREAD)
			judge_alone(holding, each);
	}
	for (size_t i = 0; i < holding->wait_count && holding->waits[i].kind; i++)
		match_call(holding, &holding->waits[i]);
	judge_unix(holding, edge, READER_NONE);
	judge_unix(holding, edge, READER_LOOP);
	judge_unix(holding, edge, READER_UNKNOWN);
}
