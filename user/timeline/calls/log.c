#include "timeline/calls/log.h"

#include <stdlib.h>

#include "timeline/model/limits.h"
#include "timeline/model/lists.h"

#define SOCKET_OPEN_MAX 64
#define TURNS_UNKNOWN 255

#define SAME_MESSAGE_NS (5 * MS_NS) /* writes this close together are one call */
#define PROMPTED_NS (10 * MS_NS)    /* a call this soon after a request's start may be for it */
#define BATCH_NS (25 * MS_NS)	    /* requests this close together may share one call */

/* How soon a call must follow another to be its child. */
#define HEELS_NS (2 * MS_NS)
#define HEELS_ON_SOCKET_NS (20 * MS_NS)
#define HEELS_IN_OPENING_NS (200 * MS_NS) /* a client checks certificates in between */
#define HEELS_ON_PEER_NS (5 * MS_NS)
#define HEELS_SEARCHED 8

#define TLS_FLIGHT_MIN_BYTES 200 /* from a server, even where it resumes a session */

bool log_is_database(enum service service)
{
	return service == SERVICE_POSTGRESQL || service == SERVICE_MYSQL ||
	       service == SERVICE_REDIS || service == SERVICE_MEMCACHED ||
	       service == SERVICE_MONGODB;
}

static struct call_socket *slot_of(struct call_log *log, uint32_t inode)
{
	return &log->sockets[inode % LOG_SOCKETS];
}

static void drop_oldest(struct call_log *log, struct call_socket *socket)
{
	struct open_call *open = socket->open;

	socket->open = open->socket_next;
	DL_DELETE(log->open, open);
	log->open_count--;
	free(open);
}

static void drop_all(struct call_log *log, struct call_socket *socket)
{
	while (socket->open)
		drop_oldest(log, socket);
}

void log_break(struct call_log *log, uint64_t mono_ns)
{
	while (log->open)
		drop_all(log, slot_of(log, log->open->call.socket));
	log->gap_mono_ns = mono_ns;
}

static struct call_socket *socket_of(struct call_log *log, const struct call_event *event)
{
	struct call_socket *socket = slot_of(log, event->socket);

	if (socket->inode != event->socket || event->news == CALL_DIALS) {
		drop_all(log, socket);
		*socket = (struct call_socket){.inode = event->socket, .turns = TURNS_UNKNOWN};
	}
	return socket;
}

static bool follows(const struct logged_call *parent, const struct call_event *event,
		    uint64_t within_ns)
{
	return parent && !parent->has_child && parent->tgid == event->tgid &&
	       parent->to_mono_ns + within_ns >= event->head.mono_ns;
}

/* Whether the process has since begun a request, or had the answer to another slow call. */
static bool has_had_news(struct call_log *log, const struct logged_call *last)
{
	const struct logged_call *other;

	for (uint32_t back = 0;
	     back < HEELS_SEARCHED && (other = log_call(log, log->latest - back)) && other != last;
	     back++)
		if (other->tgid == last->tgid && call_length_ns(other) > HEELS_ON_SOCKET_NS)
			return true;
	return requests_since(&log->requests, last->tgid, last->to_mono_ns);
}

static uint32_t find_parent(struct call_log *log, const struct call_socket *socket,
			    const struct call_event *event, const struct peer *peer)
{
	const struct logged_call *last = log_call(log, socket->latest);

	if (last) {
		uint64_t within_ns =
			later(HEELS_NS, earlier(call_length_ns(last) / 50, HEELS_ON_SOCKET_NS));

		if (socket->turns <= 2)
			within_ns = HEELS_IN_OPENING_NS;
		else if (!last->owner && !has_had_news(log, last))
			within_ns = HEELS_ON_SOCKET_NS;
		if (follows(last, event, within_ns))
			return socket->latest;
	}
	for (uint32_t back = 0; back < HEELS_SEARCHED; back++) {
		const struct logged_call *other = log_call(log, log->latest - back);

		if (follows(other, event, HEELS_ON_PEER_NS) && other->peer == peer->id &&
		    !other->owner && !other->is_spent && other->socket != socket->inode &&
		    !has_had_news(log, other))
			return log->latest - back;
	}
	return 0;
}

static struct logged_call call_at(const struct call_event *event, const struct peer *peer,
				  enum call_kind kind)
{
	return (struct logged_call){.from_mono_ns = event->head.mono_ns,
				    .tgid = event->tgid,
				    .socket = event->socket,
				    .peer = peer->id,
				    .kind = kind,
				    .shares = 1};
}

static uint64_t ago(const struct call_event *event, uint64_t ns)
{
	return event->head.mono_ns - earlier(ns, event->head.mono_ns);
}

static struct open_call *open_call(struct call_log *log, struct call_socket *socket,
				   const struct call_event *event, const struct peer *peer,
				   enum call_kind kind)
{
	if (log->open_count == LOG_OPEN_MAX)
		drop_oldest(log, slot_of(log, log->open->call.socket));
	struct open_call *open = memory_checked(malloc(sizeof(*open)));

	*open = (struct open_call){.call = call_at(event, peer, kind), .thread = event->thread};
	open->call.is_prompted =
		requests_since(&log->requests, event->tgid, ago(event, PROMPTED_NS)) > 0;
	open->call.parent =
		kind == KIND_FURTHER ? socket->latest : find_parent(log, socket, event, peer);
	if (open->call.parent && kind != KIND_FURTHER)
		log_call(log, open->call.parent)->has_child = true;
	DL_APPEND(log->open, open);
	LL_APPEND2(socket->open, open, socket_next);
	log->open_count++;
	return open;
}

static void remember(struct call_log *log, struct peer *peer, struct logged_call *call)
{
	const struct logged_call *parent = log_call(log, call->parent);
	uint64_t length_ns = call_length_ns(call),
		 before_ns = parent ? parent->run_us * 1000ULL : 0;
	bool is_very_slow = length_ns >= LOG_VERY_SLOW_NS;

	call->run_us = earlier(before_ns + length_ns, LOG_VERY_SLOW_NS) / 1000;
	call->marks_a_run = !is_very_slow && before_ns < LOG_VERY_SLOW_NS &&
			    before_ns + length_ns >= LOG_VERY_SLOW_NS;
	const bool belongs[PEER_HISTORIES] = {length_ns >= LOG_SLOW_NS || call->marks_a_run,
					      is_very_slow || call->marks_a_run};

	for (int i = 0; i < PEER_HISTORIES; i++) {
		if (!belongs[i])
			continue;
		call->earlier_slow[i] = peer->latest_slow[i];
		peer->latest_slow[i] = log->latest;
	}
}

static struct logged_call *add(struct call_log *log, struct call_socket *socket,
			       const struct logged_call *begun, const struct call_event *event,
			       enum call_result result)
{
	struct peer *peer = peers_get(&log->peers, begun->peer);

	log->latest += log->latest == UINT32_MAX ? 2 : 1;
	socket->latest = log->latest;
	struct logged_call *call = &log->calls[log->latest % LOG_CALLS];

	*call = *begun;
	call->to_mono_ns = later(event->head.mono_ns, call->from_mono_ns);
	call->late_us = event->late_us;
	call->result = result;
	call->is_multiplexed = socket->is_multiplexed;
	if (peer)
		remember(log, peer, call);
	return call;
}

/* Statistics and logs are written and never answered, so silence alone is no wait. */
static bool may_need_no_answer(const struct call_socket *socket, const struct call_event *event,
			       const struct peer *peer)
{
	enum service service = peer_service(peer);

	if (log_is_database(service) || service == SERVICE_DNS || service == SERVICE_HTTP ||
	    service == SERVICE_HTTPS)
		return false;
	if (peer->has_ignored)
		return true;
	/* A client that has just connected sends one request, and waits. */
	return !peer->has_answered &&
	       (event->is_datagram || socket->turns == TURNS_UNKNOWN || socket->open->socket_next);
}

static void take_ask(struct call_log *log, struct call_socket *socket,
		     const struct call_event *event, struct peer *peer)
{
	struct open_call *newest = NULL, *open;
	unsigned count = 0;

	if (socket->is_connecting)
		drop_all(log, socket);
	socket->is_connecting = false;
	LL_FOREACH2(socket->open, open, socket_next) {
		newest = open;
		count++;
	}
	if (newest && newest->call.kind == KIND_ASK && newest->call.peer == peer->id &&
	    newest->call.from_mono_ns >= ago(event, SAME_MESSAGE_NS)) {
		if (requests_since(&log->requests, event->tgid, ago(event, BATCH_NS)) > 1)
			newest->call.shares += newest->call.shares < UINT8_MAX;
		newest->thread = event->thread;
		return;
	}
	if (count == SOCKET_OPEN_MAX)
		drop_oldest(log, socket);
	if (!count && socket->turns < TURNS_UNKNOWN - 1 && ++socket->turns == 2)
		socket->received = event->received;
	open = open_call(log, socket, event, peer, KIND_ASK);
	if (may_need_no_answer(socket, event, peer))
		LL_FOREACH2(socket->open, newest, socket_next)
			newest->call.is_doubtful = true;
	/* As HTTP/2's WINDOW_UPDATE, or MySQL's COM_STMT_CLOSE. */
	open->may_be_last_word = socket->turns > 2 && socket->heard_mono_ns >= ago(event, HEELS_NS);
}

/*
 * OpenSSL's server sends two session tickets of one size. Each record is 15 bytes more than a
 * multiple of 16, as a ticket is encrypted in blocks.
 */
static bool is_size_of_tickets(uint32_t bytes)
{
	return bytes % 32 == 30 && bytes >= 150 && bytes <= 702;
}

/*
 * A TLS 1.3 server sends session tickets when the handshake ends, and a client that has already
 * sent its request reads them as if they were the answer. So the call may well go on.
 */
static void await_more(struct call_log *log, struct call_socket *socket,
		       const struct call_event *event, const struct peer *peer)
{
	if (socket->turns != 2 || socket->received < TLS_FLIGHT_MIN_BYTES ||
	    log_is_database(peer_service(peer)))
		return;
	open_call(log, socket, event, peer, KIND_FURTHER)->call.is_doubtful =
		!is_size_of_tickets(event->received - socket->received);
}

/* A write whose successor came from nowhere, and was answered at once, needed no answer. */
static bool is_overtaken(const struct open_call *open)
{
	const struct open_call *next = open->socket_next;

	return next &&
	       (open->call.kind == KIND_FURTHER || (!next->socket_next && !next->call.is_prompted));
}

static struct log_step take_further(struct call_log *log, struct call_socket *socket,
				    const struct call_event *event, const struct peer *peer)
{
	struct logged_call further = call_at(event, peer, KIND_FURTHER);
	struct logged_call *last = log_call(log, socket->latest);

	/* With no earlier step, it has waited since before anything that is known. */
	further.from_mono_ns = last ? last->to_mono_ns : later(socket->heard_mono_ns, 1);
	further.parent = last ? socket->latest : 0;
	/* Servers close idle connections. */
	further.shares = !event->is_end;
	further.is_excused = event->is_end;
	return (struct log_step){.call = add(log, socket, &further, event, CALL_RESULT_ANSWERED)};
}

static struct log_step take_answer(struct call_log *log, struct call_socket *socket,
				   const struct call_event *event, struct peer *peer)
{
	struct log_step step = {0};

	if (!socket->open ||
	    (socket->open->call.kind == KIND_FURTHER && !socket->open->socket_next &&
	     socket->open->call.is_doubtful && event->is_end)) {
		drop_all(log, socket);
		step = take_further(log, socket, event, peer);
	}
	for (struct open_call *open; (open = socket->open); drop_oldest(log, socket)) {
		if (is_overtaken(open)) {
			peer->has_ignored |= open->call.kind == KIND_ASK;
			continue;
		}
		step.call = add(log, socket, &open->call, event,
				event->is_end ? CALL_RESULT_UNANSWERED : CALL_RESULT_ANSWERED);
		step.call->is_shared = open->socket_next != NULL;
		socket->is_multiplexed |= step.call->is_shared;
		step.call->is_doubtful &= event->is_end;
		step.is_by_asker = open->thread == event->thread;
		peer->has_answered |= !event->is_end;
	}
	step.has_blocked = event->sleep == CALL_SLEEP_ON_SOCKET;
	socket->heard_mono_ns = event->head.mono_ns;
	if (!event->is_end)
		await_more(log, socket, event, peer);
	return step;
}

static struct log_step take_close(struct call_log *log, struct call_socket *socket,
				  const struct call_event *event, const struct peer *peer)
{
	struct log_step step = {0};
	struct open_call *open = socket->open;

	/* A last write just before the close is a farewell. An earlier one was the request. */
	if (open && open->call.kind == KIND_FURTHER && open->socket_next &&
	    open->socket_next->call.from_mono_ns < ago(event, SAME_MESSAGE_NS))
		open = open->socket_next;
	if (open && open->call.from_mono_ns < ago(event, HEELS_NS)) {
		step.call = add(log, socket, &open->call, event,
				socket->is_connecting ? CALL_RESULT_UNCONNECTED
						      : CALL_RESULT_UNANSWERED);
		step.is_by_asker = open->thread == event->thread;
		step.has_blocked = open->has_blocked;
		step.call->is_doubtful |=
			open->may_be_last_word && !log_is_database(peer_service(peer));
		/* A thread that serves requests had gone on to wait for something else. */
		if (step.is_by_asker && event->sleep == CALL_SLEEP_ELSEWHERE)
			step.call->shares = 0;
	}
	drop_all(log, socket);
	*socket = (struct call_socket){0};
	return step;
}

static struct log_step take_connect_end(struct call_log *log, struct call_socket *socket,
					const struct call_event *event)
{
	struct log_step step = {0};

	if (socket->is_connecting && socket->open)
		step.call = add(log, socket, &socket->open->call, event,
				event->news == CALL_CONNECTED ? CALL_RESULT_ANSWERED
							      : CALL_RESULT_UNCONNECTED);
	if (socket->is_connecting)
		drop_all(log, socket);
	socket->is_connecting = false;
	return step;
}

struct log_step log_take(struct call_log *log, const struct call_event *event, struct peer *peer)
{
	struct call_socket *socket = socket_of(log, event);
	struct open_call *open;

	if (event->sleep == CALL_SLEEP_ON_SOCKET)
		LL_FOREACH2(socket->open, open, socket_next)
			open->has_blocked |= open->thread == event->thread;
	switch (event->news) {
	case CALL_DIALS:
		open_call(log, socket, event, peer, KIND_CONNECT);
		socket->is_connecting = true;
		socket->turns = 0;
		break;
	case CALL_CONNECTED:
	case CALL_REFUSED:
		return take_connect_end(log, socket, event);
	case CALL_ASKS:
		take_ask(log, socket, event, peer);
		break;
	case CALL_HEARS:
		return socket->is_connecting ? take_connect_end(log, socket, event)
					     : take_answer(log, socket, event, peer);
	case CALL_CLOSES:
		return take_close(log, socket, event, peer);
	default:
		break;
	}
	return (struct log_step){0};
}
