#include "top/board.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "record/judge.h"

#define NOTABLE_US (250 * MS_US)

_Static_assert(FRAME_NOTICES_MAX == FRAME_RECENT_EACH, "both are kept in a struct ring");

struct ring {
	struct record records[FRAME_RECENT_EACH];
	size_t added;
};

struct board {
	int64_t slow_us, started_mono_us;
	struct ledger paths, peers;
	struct ring notable, ordinary, notices;
	char followed_id[RECORD_ID_SIZE];
	struct record followed; /* its id is empty until that callback has ended */
	struct clock_record clock;
	int64_t lost_events, failed_connections, unseen_connections;
};

struct board *board_new(int64_t slow_us, int64_t now_mono_us)
{
	struct board *board = memory_checked(calloc(1, sizeof(*board)));

	board->slow_us = slow_us;
	board->started_mono_us = now_mono_us;
	return board;
}

void board_free(struct board *board)
{
	free(board);
}

static void ring_add(struct ring *ring, const struct record *record)
{
	ring->records[ring->added++ % FRAME_RECENT_EACH] = *record;
}

/* Copies the newest first, and returns how many. */
static size_t ring_read(const struct ring *ring, struct record *out)
{
	size_t count = MIN(ring->added, FRAME_RECENT_EACH);

	for (size_t i = 0; i < count; i++)
		out[i] = ring->records[(ring->added - 1 - i) % FRAME_RECENT_EACH];
	return count;
}

static struct record *ring_find(struct ring *ring, const char *id)
{
	for (size_t i = 0; i < MIN(ring->added, FRAME_RECENT_EACH); i++)
		if (!strcmp(ring->records[i].callback.id, id))
			return &ring->records[i];
	return NULL;
}

static struct record *find_recent(struct board *board, const char *id)
{
	return ring_find(&board->notable, id) ?: ring_find(&board->ordinary, id);
}

bool board_is_notable(const struct callback *callback, int64_t slow_us)
{
	return judge_is_slow_or_failed(callback, slow_us ?: NOTABLE_US);
}

static struct ledger_key path_key(const struct callback *callback)
{
	return (struct ledger_key){callback->provider, callback->path, false};
}

static struct ledger_sums one_wait(int64_t us)
{
	return (struct ledger_sums){.count = 1, .total_us = MAX(us, 0), .max_us = MAX(us, 0)};
}

static struct ledger_sums one_callback(const struct callback *callback)
{
	struct ledger_sums sums = one_wait(callback->total_us);

	for (int i = 0; i < SEGMENT_COUNT; i++)
		sums.segment_us[i] = MAX(callback->segment_us[i], 0);
	return sums;
}

static void add_callback(struct board *board, const struct record *record, int64_t now_mono_us)
{
	const struct callback *callback = &record->callback;
	struct ledger_sums sums = one_callback(callback);
	struct ledger_sums wait = one_wait(holdups_us(callback, HOLDUP_DOWNSTREAM));
	char peer[HOLDUP_TEXT_SIZE];

	sums.failed = judge_is_failure(callback);
	sums.unread = !sums.failed && judge_is_opaque(callback);
	ledger_add_ended(&board->paths, path_key(callback), &sums, now_mono_us);
	if (wait.total_us && *callback->downstream_peer)
		ledger_add_ended(
			&board->peers,
			(struct ledger_key){"", holdups_name(callback, HOLDUP_DOWNSTREAM, peer),
					    holdups_evidence(callback) == EVIDENCE_INFERRED},
			&wait, now_mono_us);
	if (board_is_notable(callback, board->slow_us))
		ring_add(&board->notable, record);
	else if (!board->slow_us)
		ring_add(&board->ordinary, record);
	if (*board->followed_id && !strcmp(callback->id, board->followed_id))
		board->followed = *record;
}

static void add_mark(struct board *board, const struct mark *mark)
{
	struct record *recent = find_recent(board, mark->callback_id);

	if (recent)
		record_fold_mark(&recent->callback, mark);
	if (!strcmp(board->followed.callback.id, mark->callback_id))
		record_fold_mark(&board->followed.callback, mark);
}

void board_add(struct board *board, const struct record *record, int64_t now_mono_us)
{
	switch (record->type) {
	case RECORD_CALLBACK:
		add_callback(board, record, now_mono_us);
		return;
	case RECORD_MARK:
		add_mark(board, &record->mark);
		return;
	case RECORD_CLOCK:
		board->clock = record->clock;
		if (record->clock.step_us == NUMBER_NULL)
			return;
		break;
	case RECORD_CONNECTION:
		board->failed_connections += record->connection.count;
		break;
	case RECORD_LOSS:
		board->lost_events += record->loss.events;
		break;
	case RECORD_UNSEEN:
		board->unseen_connections += MAX(record->unseen.count, 0);
		break;
	default:
		return;
	}
	ring_add(&board->notices, record);
}

void board_forget_requests(struct board *board)
{
	memset(&board->paths, 0, sizeof(board->paths));
	memset(&board->peers, 0, sizeof(board->peers));
	board->notable.added = board->ordinary.added = 0;
}

void board_follow(struct board *board, const char *id)
{
	if (!strcmp(id, board->followed_id))
		return;

	const struct record *recent = find_recent(board, id);

	snprintf(board->followed_id, sizeof(board->followed_id), "%s", id);
	*board->followed.callback.id = '\0';
	if (recent)
		board->followed = *recent;
}

static void add_open(struct board *board, const struct open_callback *open, int64_t now_mono_us)
{
	const struct callback *callback = &open->record.callback;
	struct ledger_sums sums = one_callback(callback);
	struct ledger_sums wait =
		one_wait(MAX(open->now.us, holdups_us(callback, HOLDUP_DOWNSTREAM)));
	char peer[HOLDUP_TEXT_SIZE];

	if (open->now.is_behind_others)
		wait = (struct ledger_sums){.behind = 1};
	sums.count += open->unlisted;
	ledger_add_open(&board->paths, path_key(callback), &sums, now_mono_us);
	if (open->now.us && open->now.holdup == HOLDUP_DOWNSTREAM && *callback->downstream_peer)
		ledger_add_open(&board->peers,
				(struct ledger_key){"",
						    holdups_name(callback, HOLDUP_DOWNSTREAM, peer),
						    open->now.evidence == EVIDENCE_INFERRED},
				&wait, now_mono_us);
}

static int64_t count_of(const struct ledger_row *row)
{
	return row->ended.count + row->open.count;
}

static int descending(int64_t a, int64_t b)
{
	return (a < b) - (a > b);
}

static int trouble_of(const struct ledger_row *row)
{
	if (row->open.max_us >= OPEN_OVERDUE_US)
		return 3;
	if (row->ended.failed)
		return 2;
	return row->ended.max_us >= OPEN_OVERDUE_US;
}

/* A small screen has room for a few paths only, so those in trouble come first. */
static int compare_paths(const void *left, const void *right)
{
	const struct ledger_row *a = left, *b = right;
	int order = descending(trouble_of(a), trouble_of(b));

	order = order ?: a->is_rest - b->is_rest;
	order = order ?: descending(count_of(a), count_of(b));
	return order ?: strcmp(a->name, b->name) ?: strcmp(a->provider, b->provider);
}

static int64_t mean_us(const struct ledger_row *row)
{
	return count_of(row) ? (row->ended.total_us + row->open.total_us) / count_of(row) : -1;
}

static bool is_holding_up(const struct ledger_row *peer)
{
	return peer->open.behind || peer->open.max_us >= OPEN_OVERDUE_US;
}

/* A wait that has not ended comes first, as a minute of quick calls would hide it in a mean. */
static int compare_peers(const void *left, const void *right)
{
	const struct ledger_row *a = left, *b = right;
	int order = descending(is_holding_up(a), is_holding_up(b));

	order = order
			?: descending(MAX(mean_us(a), a->open.max_us ?: -1),
				      MAX(mean_us(b), b->open.max_us ?: -1));
	return order ?: strcmp(a->name, b->name);
}

static void fill_rows(struct board *board, const struct open_callbacks *open, int64_t now_mono_us,
		      struct frame *frame)
{
	struct ledger_rows *paths = &frame->paths, *peers = &frame->peers;

	for (size_t i = 0; i < open->listed; i++)
		add_open(board, &open->list[i], now_mono_us);
	ledger_read(&board->paths, now_mono_us, paths);
	ledger_read(&board->peers, now_mono_us, peers);
	qsort(paths->rows, paths->count, sizeof(*paths->rows), compare_paths);
	qsort(peers->rows, peers->count, sizeof(*peers->rows), compare_peers);
	/* A provider that has fallen silent is news, and a peer that is no longer called is not. */
	while (peers->count && !count_of(&peers->rows[peers->count - 1]) &&
	       !is_holding_up(&peers->rows[peers->count - 1]))
		peers->count--;
	frame->window_us =
		MIN(ledger_window_us(now_mono_us), MAX(now_mono_us - board->started_mono_us, 1));
}

static void fill_lists(struct board *board, const struct open_callbacks *open, struct frame *frame)
{
	frame->open_count = open->count;
	frame->overdue_count = open->overdue;
	frame->open_listed = open->listed;
	for (size_t i = 0; i < open->listed; i++)
		frame->open[i] = open->list[i];
	frame->recent_count = ring_read(&board->notable, frame->recent);
	frame->recent_count += ring_read(&board->ordinary, frame->recent + frame->recent_count);
	if (*board->followed.callback.id && !find_recent(board, board->followed_id))
		frame->recent[frame->recent_count++] = board->followed;
	frame->notice_count = ring_read(&board->notices, frame->notices);
}

void board_fill(struct board *board, const struct open_callbacks *open,
		const struct running_verdict *running, int64_t now_mono_us, struct frame *frame)
{
	frame->at = open->at;
	frame->slow_us = board->slow_us;
	frame->verdict = *running->verdict;
	frame->verdict.zone = NULL;
	frame->verdict_from_at = running->from_at;
	frame->verdict_changed_at = running->changed_at;
	frame->clock = board->clock;
	frame->lost_events = board->lost_events;
	frame->failed_connections = board->failed_connections;
	frame->unseen_connections = board->unseen_connections;
	fill_rows(board, open, now_mono_us, frame);
	fill_lists(board, open, frame);
}
