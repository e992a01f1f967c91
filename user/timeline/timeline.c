#include "timeline/timeline.h"

#include "base/utf8.h"
#include "timeline/attempts.h"
#include "timeline/conn.h"
#include "timeline/dials.h"
#include "timeline/ending.h"
#include "timeline/notes.h"
#include "timeline/opening.h"
#include "timeline/stream.h"
#include "timeline/threads.h"
#include "timeline/unread.h"
#include "timeline/workers.h"

#define SWEEP_NS (10 * SECOND_NS)
#define IDLE_PROCESSES_MAX 4096

static const size_t event_sizes[EVENT_TYPE_COUNT] = {
	[EVENT_OPEN] = sizeof(struct open_event),
	[EVENT_OWNER] = sizeof(struct owner_event),
	[EVENT_READ] = sizeof(struct io_event),
	[EVENT_WRITE] = sizeof(struct io_event),
	[EVENT_PACKET] = sizeof(struct packet_event),
	[EVENT_REFUSAL] = sizeof(struct refusal_event),
	[EVENT_PROBE] = sizeof(struct probe_event),
	[EVENT_WAIT] = sizeof(struct wait_event),
};

struct timeline *timeline_new(const struct timeline_options *options)
{
	struct timeline *timeline = timeline_alloc(sizeof(*timeline));

	timeline->options = *options;
	utf8_copy(timeline->host, sizeof(timeline->host), options->host, strlen(options->host));
	timeline->nobody.is_proxy = options->edge_is_proxy;
	timeline->attempts = attempts_new();
	timeline->workers = workers_new();
	timeline->notes = notes_new();
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	struct process *process, *next;

	if (!timeline)
		return;
	ending_discard_all(timeline);
	while (timeline->conns_by_use)
		conn_retire(timeline, timeline->conns_by_use);
	HASH_ITER(hh, timeline->processes, process, next)
		while (process->dials)
			dials_remove(timeline, process->dials);
	conn_sweep_processes(timeline);
	for (size_t i = 0; i < EARLY_FLOWS; i++)
		arrivals_clear(&timeline->early_flows[i].arrivals);
	attempts_free(timeline->attempts);
	workers_free(timeline->workers);
	notes_free(timeline->notes);
	free(timeline);
}

/* Any open request may have lost a stamp, and would blame the wrong segment. */
static void note_kernel_loss(struct timeline *timeline, uint32_t lost)
{
	if ((int32_t)(lost - timeline->kernel_lost) <= 0)
		return;
	timeline->kernel_lost = lost;
	timeline->doubt_until_mono_ns = timeline->now_mono_ns + DOUBT_NS;
	ending_discard_all(timeline);
}

static void take_io(struct timeline *timeline, struct conn *conn, const struct io_event *event,
		    size_t size)
{
	bool is_captured = event->head.flags & EVENT_CAPTURED;

	if (is_captured && event->length > size - sizeof(*event))
		return;
	conn->used_mono_ns = timeline->now_mono_ns;
	DL_DELETE(timeline->conns_by_use, conn);
	DL_APPEND(timeline->conns_by_use, conn);
	stream_take(timeline, conn, event, is_captured ? (const uint8_t *)(event + 1) : NULL);
}

static void take_gone(struct timeline *timeline, struct conn *conn, const struct event_head *event)
{
	if (conn->side == SIDE_EDGE && event->flags & EVENT_BYPASSED) {
		notes_unseen(timeline, conn,
			     event->flags & EVENT_32_BIT ? UNSEEN_32_BIT : UNSEEN_IO_URING);
		timeline->options.reads_are_unseen = true;
	}
	conn_closed(timeline, conn, event->mono_ns);
	conn_retire(timeline, conn);
}

static void take_conn_event(struct timeline *timeline, const struct event_head *event, size_t size)
{
	struct conn *conn = conn_find(timeline, event->conn);
	bool is_io = event->type == EVENT_READ || event->type == EVENT_WRITE;

	if (!conn || conn->is_gone || (is_io && !conn->process)) {
		if (is_io) {
			notes_lost(timeline, 1);
			stream_ask_about(timeline, event->conn);
		}
		return;
	}
	if (is_io)
		take_io(timeline, conn, (const struct io_event *)event, size);
	else if (event->type == EVENT_OWNER)
		conn_owned(timeline, conn, (const struct owner_event *)event);
	else if (event->type == EVENT_ESTABLISHED)
		conn->established_mono_ns = event->mono_ns;
	else if (event->type == EVENT_HANDSHAKE)
		opening_handshake(conn, event);
	else if (event->type == EVENT_PEER_FIN || event->type == EVENT_PEER_RESET)
		conn_peer_left(conn, event->mono_ns, event->type == EVENT_PEER_RESET);
	else if (event->type == EVENT_SHUTDOWN)
		conn_closed(timeline, conn, event->mono_ns);
	else if (event->type == EVENT_GONE)
		take_gone(timeline, conn, event);
}

static void take_probe(struct timeline *timeline, const struct probe_event *event, size_t size)
{
	bool has_id = event->head.flags & EVENT_HAS_ID;

	if (event->kind < PROBE_COUNT && (!has_id || event->id_length <= size - sizeof(*event)))
		threads_probe(timeline, event, has_id ? (const char *)(event + 1) : NULL);
}

/* The oldest go first: whatever floods a table, later callbacks are still traced. */
static void enforce_limits(struct timeline *timeline)
{
	while (timeline->conns_by_use &&
	       (timeline->conn_count > CONNS_MAX || timeline->parser_bytes > PARSERS_BYTES_MAX))
		conn_retire(timeline, timeline->conns_by_use);

	for (size_t left = timeline->exchange_count;
	     left && timeline->exchange_count > EXCHANGES_MAX; left--) {
		struct exchange *oldest = timeline->exchanges;
		struct conn *conn = oldest->conn;
		bool is_in_parser = oldest->holders & HELD_BY_PARSER;

		DL_DELETE(timeline->exchanges, oldest);
		DL_APPEND(timeline->exchanges, oldest);
		oldest->born_mono_ns = timeline->now_mono_ns;
		ending_discard(oldest);
		if (is_in_parser)
			stream_stop(timeline, conn);
	}
}

void timeline_event(struct timeline *timeline, const void *bytes, size_t size)
{
	const struct event_head *event = bytes;

	if (size < sizeof(*event) || event->type >= EVENT_TYPE_COUNT ||
	    size < event_sizes[event->type] || !event->mono_ns || event->mono_ns >> 60)
		return;
	if (event->mono_ns > timeline->now_mono_ns)
		timeline->now_mono_ns = event->mono_ns;
	note_kernel_loss(timeline, event->lost);

	if (event->type == EVENT_OPEN)
		conn_open(timeline, bytes);
	else if (event->type == EVENT_PACKET)
		conn_packet(timeline, bytes);
	else if (event->type == EVENT_PROBE)
		take_probe(timeline, bytes, size);
	else if (event->type == EVENT_WAIT)
		threads_wait(timeline, bytes);
	else if (event->type == EVENT_REFUSAL)
		notes_connection(timeline,
				 notes_outcome(((const struct refusal_event *)bytes)->refusal),
				 &((const struct refusal_event *)bytes)->client, 1);
	else
		take_conn_event(timeline, event, size);
	enforce_limits(timeline);
}

static void advance(struct timeline *timeline, uint64_t now_mono_ns)
{
	const struct kernel_shared *shared = timeline->options.shared;

	/* With no event after a loss, only the shared page tells of it. */
	if (now_mono_ns > timeline->now_mono_ns) {
		timeline->now_mono_ns = now_mono_ns;
		if (shared)
			note_kernel_loss(timeline, shared->lost_events);
	}
}

/* A connection that has been silent since a loss has most likely had its close lost. */
static void expire_conns(struct timeline *timeline)
{
	struct conn *oldest;

	while ((oldest = timeline->conns_by_use) &&
	       oldest->used_mono_ns + DOUBT_NS <= timeline->doubt_until_mono_ns &&
	       oldest->used_mono_ns + 2 * OPEN_MAX_NS <= timeline->now_mono_ns)
		conn_retire(timeline, oldest);
}

void timeline_tick(struct timeline *timeline, uint64_t now_mono_ns)
{
	advance(timeline, now_mono_ns);
	ending_tick(timeline);
	notes_write(timeline, false);
	if (timeline->now_mono_ns - timeline->swept_mono_ns >= SWEEP_NS ||
	    HASH_COUNT(timeline->processes) > timeline->conn_count + IDLE_PROCESSES_MAX) {
		timeline->swept_mono_ns = timeline->now_mono_ns;
		unread_write_all(timeline, OPEN_MAX_NS);
		expire_conns(timeline);
		conn_sweep_processes(timeline);
	}
}

void timeline_finish(struct timeline *timeline, uint64_t now_mono_ns)
{
	advance(timeline, now_mono_ns);
	unread_write_all(timeline, 0);
	ending_finish(timeline);
	notes_write(timeline, true);
}

uint64_t timeline_unbound_probes(const struct timeline *timeline)
{
	return timeline->unbound_probes;
}
