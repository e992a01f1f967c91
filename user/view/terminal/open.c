#include "view/terminal/open.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"

/* A look may fall in the middle of a quick call, which is not why the callback is still open. */
#define TELLING_WAIT_US (250 * MS_US)
#define INFERRED " (inferred)"

static const char *const stage_words[] = {
	[SEGMENT_TCP] = "connecting",
	[SEGMENT_EDGE_BACKLOG] = "queued for the proxy",
	[SEGMENT_TLS] = "in the TLS handshake",
	[SEGMENT_SENDER] = "not yet sent",
	[SEGMENT_EDGE_WAIT] = "unread by the proxy",
	[SEGMENT_UPLOAD] = "still being sent",
	[SEGMENT_PROXY] = "held in the proxy",
	[SEGMENT_FAILOVER] = "between upstreams",
	[SEGMENT_CONNECT] = "connecting upstream",
	[SEGMENT_REMOTE] = "past the proxy",
	[SEGMENT_APP_BACKLOG] = "queued for the app",
	[SEGMENT_APP_WAIT] = "unread by the app",
	[SEGMENT_DISPATCH] = "in the app's framework",
	[SEGMENT_HANDLER] = "in the handler",
	[SEGMENT_REPLY] = "on its way back",
	[SEGMENT_DOWNLOAD] = "being read by its sender",
};
ARRAY_COVERS(stage_words, SEGMENT_COUNT);

static const struct {
	const char *now, *so_far, *unnamed;
	bool holds_queues; /* it also delays a request whose handler has not begun */
} holdup_words[] = {
	[HOLDUP_DOWNSTREAM] = {"waiting for", "has mostly waited for", "a peer", false},
	[HOLDUP_CHILD] = {"waiting for the child", "has mostly waited for the child", "process",
			  false},
	[HOLDUP_HELD] = {"behind", "has mostly been behind", "other work", false},
	[HOLDUP_PAUSED] = {"paused by", "has mostly been paused by", "an unknown cause", true},
	[HOLDUP_THROTTLED] = {"throttled by", "has mostly been throttled by", "its CPU quota",
			      true},
};
ARRAY_COVERS(holdup_words, HOLDUP_COUNT);

const char *open_stage_words(enum segment stage)
{
	return stage_words[stage];
}

static bool is_in_app(enum segment stage)
{
	return stage >= SEGMENT_APP_BACKLOG && stage <= SEGMENT_HANDLER;
}

/* HOLDUP_COUNT if none fills half of the stage. A pause wins a tie, since it stops calls too. */
static enum holdup find_holdup(const struct open_callback *open)
{
	enum holdup found = HOLDUP_COUNT;
	int64_t longest_us = MAX(open->stage_us / 2, 1);

	for (enum holdup i = 0; is_in_app(open->stage) && i < HOLDUP_COUNT; i++) {
		int64_t us = holdups_us(&open->record.callback, i);

		if (us < longest_us ||
		    (open->stage != SEGMENT_HANDLER && !holdup_words[i].holds_queues))
			continue;
		found = i;
		longest_us = us;
	}
	return found;
}

static void name_holdup(const struct callback *c, enum holdup holdup, struct open_wait *wait)
{
	wait->verb = holdup_words[holdup].now;
	if (!*holdups_name(c, holdup, wait->name))
		snprintf(wait->name, sizeof(wait->name), "%s", holdup_words[holdup].unnamed);
}

static void name_present_wait(const struct open_callback *open, struct open_wait *wait)
{
	const struct callback *c = &open->record.callback;

	name_holdup(c, open->now.holdup, wait);
	if (open->now.is_behind_others)
		wait->verb = "behind others that wait for";
	else if (open->now.holdup == HOLDUP_DOWNSTREAM &&
		 c->downstream_result == CALL_RESULT_UNCONNECTED)
		wait->verb = "connecting to";
	if (open->now.is_behind_others || open->now.evidence == EVIDENCE_INFERRED)
		wait->caveat = INFERRED;
}

static void name_past_wait(const struct callback *c, enum holdup holdup, struct open_wait *wait)
{
	name_holdup(c, holdup, wait);
	wait->verb = holdup_words[holdup].so_far;
	if (holdup == HOLDUP_DOWNSTREAM && holdups_evidence(c) == EVIDENCE_INFERRED)
		wait->caveat = INFERRED;
}

bool open_find_wait(const struct open_callback *open, struct open_wait *wait)
{
	const struct callback *c = &open->record.callback;
	const char *upstream = c->hop_count > 1 ? c->hops[c->hop_count - 1].address : "";
	bool is_queued = open->stage == SEGMENT_APP_BACKLOG || open->stage == SEGMENT_APP_WAIT;
	bool is_upstream = open->stage == SEGMENT_CONNECT || open->stage == SEGMENT_REMOTE;
	enum holdup holdup = find_holdup(open);

	*wait = (struct open_wait){.caveat = ""};
	if (open->now.us && open->now.us >= MIN(TELLING_WAIT_US, open->stage_us / 2)) {
		name_present_wait(open, wait);
	} else if (holdup != HOLDUP_COUNT) {
		name_past_wait(c, holdup, wait);
	} else if (is_queued && *c->held_by) {
		name_holdup(c, HOLDUP_HELD, wait);
	} else if (is_upstream && *upstream && c->link != LINK_AMBIGUOUS) {
		wait->verb = "waiting for";
		snprintf(wait->name, sizeof(wait->name), "%s", upstream);
	} else if (open->stage == SEGMENT_HANDLER &&
		   c->handler_us[HANDLER_CPU] > open->stage_us / 2) {
		wait->verb = "mostly";
		snprintf(wait->name, sizeof(wait->name), "running on a CPU");
	} else if (open->stage == SEGMENT_HANDLER &&
		   c->handler_us[HANDLER_RUNQUEUE] > open->stage_us / 2) {
		wait->verb = "waiting for";
		snprintf(wait->name, sizeof(wait->name), "a CPU");
	}
	return wait->verb;
}

static char *fit(char *out, size_t size, const char *text, int width)
{
	return text_column(out, size, text,
			   MAX(MIN(MIN(width, text_width(text)), (int)size / 4 - 1), 0));
}

char *open_describe_wait(const struct open_callback *open, int width, char out[OPEN_WAIT_SIZE])
{
	char clause[HOLDUP_TEXT_SIZE + 32], cut[OPEN_WAIT_SIZE - 32];
	struct open_wait wait;

	if (!open_find_wait(open, &wait))
		return fit(out, OPEN_WAIT_SIZE,
			   open->stage == SEGMENT_HANDLER ? "what it waits on is unknown" : "",
			   width);
	snprintf(clause, sizeof(clause), "%s %s", wait.verb, wait.name);
	snprintf(out, OPEN_WAIT_SIZE, "%s%s",
		 fit(cut, sizeof(cut), clause, width - (int)strlen(wait.caveat)), wait.caveat);
	return out;
}
