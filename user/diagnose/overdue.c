#include "diagnose/overdue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/utf8.h"
#include "diagnose/conclusion.h"
#include "diagnose/findings.h"
#include "diagnose/window.h"
#include "diagnose/wording.h"

/* Those that hang together do not all become overdue at one look. */
#define JUDGED_FROM_US (OPEN_OVERDUE_US / 2)
#define OF_OPEN "Of those open over 1s, "

struct hang {
	int64_t overdue, oldest_us;
};

static bool is_judged(const struct intake *trace, const struct open_callback *open)
{
	return open->is_likely || judge_is_recognised(&open->record.callback) ||
	       (!judge_is_opaque(&open->record.callback) && window_judges(trace, &open->record));
}

static struct hang measure(const struct intake *trace, const struct open_callbacks *open)
{
	struct hang hang = {0};

	for (size_t i = 0; i < open->listed; i++) {
		const struct open_callback *each = &open->list[i];
		int64_t age_us = each->record.callback.total_us;

		if (age_us < OPEN_OVERDUE_US || !is_judged(trace, each))
			continue;
		hang.overdue += 1 + each->unlisted_overdue;
		hang.oldest_us = MAX(hang.oldest_us, age_us);
	}
	for (int stage = 0; stage < SEGMENT_COUNT; stage++)
		hang.oldest_us = MAX(hang.oldest_us, open->oldest_likely_us_in[stage]);
	if (hang.oldest_us >= OPEN_OVERDUE_US)
		hang.overdue = MAX(hang.overdue, 1);
	return hang;
}

static void conclude_open(const struct intake *trace, const struct open_callbacks *open,
			  bool only_in_handler, struct verdict *verdict)
{
	struct intake *intake = memory_checked(malloc(sizeof(*intake)));

	intake_init_follower(intake, trace);
	intake->fleet.are_all_open = true;
	for (size_t i = 0; i < open->listed; i++) {
		struct record record = open->list[i].record;
		struct callback *c = &record.callback;

		if (c->total_us < JUDGED_FROM_US || !is_judged(trace, &open->list[i]) ||
		    (only_in_handler && open->list[i].stage != SEGMENT_HANDLER))
			continue;
		/* How late it came is not why it hangs. */
		c->paid_at = c->sent_at = c->attempt_sent_at = c->balancer_at = NUMBER_NULL;
		if (judge_is_recognised(c) && intake->fleet.scope == SCOPE_UNRECOGNISED)
			intake->fleet.scope = SCOPE_CALLBACKS;
		intake_add_apart(intake, &record);
	}
	findings_conclude(&intake->fleet, &intake->replicas, verdict);
	intake_clear(intake);
	free(intake);
}

/*
 * Until a callback ends, a proxy that waits to retry a refused connect looks like one that holds
 * it. So does an app's own queue for its threads look like a handler of which nothing is known.
 */
static bool needs_an_end(enum cause cause)
{
	return cause == CAUSE_PROXY_HOLDING || cause == CAUSE_HANDLER_SLOW;
}

/* Among themselves the overdue always have a common symptom, so it is set against the rest. */
static bool is_established(const struct finding *finding, const struct verdict *of_window,
			   const struct open_callbacks *open)
{
	if (needs_an_end(finding->cause))
		return verdict_find(of_window, finding->cause);
	return cause_is_known(finding->cause) &&
	       (finding->callbacks >= ENDINGS_HUNG_MIN || verdict_find(of_window, finding->cause) ||
		(double)finding->callbacks >=
			FINDING_SHARE * (double)(of_window->callbacks + open->count));
}

static void tell_hang(struct finding *finding, const struct hang *hang, const char *lead)
{
	char rest[DIAGNOSIS_TEXT_SIZE];

	memcpy(rest, finding->evidence, sizeof(rest));
	finding->evidence[0] = '\0';
	finding->repeats_from = finding->repeats_to = 0;
	wording_add_for(finding->evidence, hang->overdue,
			"%" PRId64 " overdue, open for {|up to }%s.", hang->overdue,
			TEXT_DURATION(hang->oldest_us));
	/* Sentence by sentence, so that a long text loses only its end. */
	for (const char *text = rest, *end; *text; text = end + !!*end, lead = "") {
		end = strstr(text, ". ") ? strstr(text, ". ") + 1 : text + strlen(text);
		wording_add(finding->evidence, "%s%.*s", lead, (int)(end - text), text);
	}
}

/* The window may have more callbacks to show for the same fault. */
static void lead_with(const struct finding *of_open, const struct hang *hang, const char *lead,
		      struct verdict *verdict)
{
	const struct finding *ended = verdict_find(verdict, of_open->cause);
	bool has_more = ended && ended->callbacks > MAX(of_open->callbacks, hang->overdue) &&
			(!*of_open->peer || !strcmp(ended->peer, of_open->peer));
	struct finding finding = has_more ? *ended : *of_open;

	tell_hang(&finding, hang, has_more ? "Of those that ended, " : lead);
	verdict_lead_with(verdict, &finding);
}

static void lead_without_cause(const struct finding *of_open, const struct hang *hang,
			       struct verdict *verdict)
{
	struct finding finding = *of_open;
	struct finding plain = finding_new(CAUSE_OVERDUE);

	if (!cause_is_known(of_open->cause))
		finding = plain;
	if (of_open->cause == CAUSE_HANDLER_SLOW)
		wording_add(finding.evidence,
			    "A wait for one of the app's threads looks the same.");
	finding.cause = plain.cause;
	finding.meaning = plain.meaning;
	finding.sums_up = plain.sums_up;
	memcpy(finding.next, plain.next, sizeof(finding.next));
	finding.callbacks = hang->overdue;
	finding.confidence = CONFIDENCE_LOW;
	lead_with(&finding, hang, OF_OPEN, verdict);
}

static void start_with_peer(struct finding *queue)
{
	char rest[DIAGNOSIS_TEXT_SIZE];

	memcpy(rest, queue->next, sizeof(rest));
	queue->next[0] = '\0';
	wording_add(queue->next,
		    "Start with the service that the workers wait on; the queue may go with it.");
	wording_add(queue->next, "%s", rest);
}

/* Workers go on waiting after their senders have left, and then only their queue is open. */
static void name_peer_of_workers(const struct open_callbacks *open, struct finding *queue)
{
	struct subjects peers = {0};

	for (const struct open_callback *each = open->list; each < open->list + open->listed;
	     each++) {
		char peer[SUBJECT_SIZE] = "";

		if (each->record.callback.total_us < JUDGED_FROM_US ||
		    (each->stage != SEGMENT_APP_BACKLOG && each->stage != SEGMENT_APP_WAIT))
			continue;
		if (each->now.us && each->now.holdup == HOLDUP_DOWNSTREAM)
			subjects_name(&each->record.callback, SUBJECT_DOWNSTREAM, peer);
		subjects_add(&peers, peer, 1);
	}
	snprintf(queue->peer, sizeof(queue->peer), "%s", subjects_majority(&peers));
	if (!*queue->peer)
		return;
	wording_add(queue->evidence, "Most of the workers seem to be waiting on %s.", queue->peer);
	start_with_peer(queue);
}

struct set overdue_judge(const struct intake *trace, const struct open_callbacks *open,
			 struct verdict *verdict)
{
	struct hang hang = measure(trace, open);
	struct set causes = {0};

	if (!hang.overdue)
		return causes;

	struct verdict *of_open = memory_checked(malloc(sizeof(*of_open)));

	conclude_open(trace, open, false, of_open);
	set_add(&causes, CAUSE_OVERDUE);
	for (size_t i = of_open->finding_count; i--;) {
		struct finding *finding = &of_open->findings[i];

		if (!is_established(finding, verdict, open))
			continue;
		if (finding->cause == CAUSE_APP_QUEUE)
			name_peer_of_workers(open, finding);
		verdict->scope = of_open->scope;
		lead_with(finding, &hang, OF_OPEN, verdict);
		set_add(&causes, finding->cause);
	}
	/* A few workers that hang can have a queue of any length behind them, and are its cause. */
	if (set_has(&causes, CAUSE_APP_QUEUE)) {
		conclude_open(trace, open, true, of_open);
		if (catalogue_causes[of_open->findings[0].cause].holds_workers &&
		    !needs_an_end(of_open->findings[0].cause)) {
			lead_with(of_open->findings, &hang,
				  "Some wait for a worker. Of those that have one, ", verdict);
			set_add(&causes, of_open->findings[0].cause);
		}
	}
	if (!cause_is_known(verdict->findings[0].cause))
		lead_without_cause(of_open->findings, &hang, verdict);
	free(of_open);
	return causes;
}

static void describe_earlier(const struct earlier_requests *earlier, struct finding *finding)
{
	wording_add_for(
		finding->evidence, earlier->count,
		"%" PRId64
		" request{s} that %s had read before the trace began {was|were} long unanswered%s%s.",
		earlier->count, earlier->process, *earlier->peer ? ", while it waited for " : "",
		earlier->peer);
}

/* Workers that hung before the trace began are never seen serving a request. */
static void explain_queue(const struct earlier_requests *earlier, struct finding *finding)
{
	if (finding->cause != CAUSE_APP_QUEUE || *finding->peer ||
	    strstr(finding->evidence, subjects_opening(SUBJECT_HOLDER)))
		return;
	describe_earlier(earlier, finding);
	wording_add_for(finding->evidence, earlier->count, "{It|They} may have held the workers.");
	utf8_copy(finding->peer, sizeof(finding->peer), earlier->peer, strlen(earlier->peer));
	if (*finding->peer)
		start_with_peer(finding);
}

bool overdue_judge_earlier(const struct earlier_requests *earlier, struct verdict *verdict)
{
	enum cause cause = verdict->findings[0].cause;

	if (!earlier->count || !earlier->evidence)
		return false;
	explain_queue(earlier, verdict->findings);
	if (cause_is_known(cause) || cause == CAUSE_OVERDUE)
		return true;

	struct finding finding = finding_new(CAUSE_OVERDUE);

	finding.meaning = "requests from before the trace are unanswered, and may be callbacks";
	finding.confidence = CONFIDENCE_LOW;
	utf8_copy(finding.peer, sizeof(finding.peer), earlier->peer, strlen(earlier->peer));
	wording_add_for(finding.evidence, earlier->count,
			"%" PRId64
			" request{s} {has|have} waited in %s, {for|the oldest for} at least %s.",
			earlier->count, earlier->process, TEXT_DURATION(earlier->oldest_us));
	finding.next[0] = '\0';
	wording_add(finding.next, "The trace cannot follow them. Run `hooklag doctor --port N`.");
	verdict_lead_with(verdict, &finding);
	return true;
}

void overdue_recall_earlier(const struct earlier_requests *earlier, struct verdict *verdict)
{
	struct finding *finding = verdict->findings;

	if (!earlier->count)
		return;
	explain_queue(earlier, finding);
	if (cause_is_fault(finding->cause))
		return;
	finding->confidence = CONFIDENCE_LOW;
	wording_add(verdict->meaning, "(but requests from before the trace were hanging)");
	describe_earlier(earlier, finding);
	wording_add_for(finding->evidence, earlier->count,
			"{It|They} may have been {a callback|callbacks}.");
	finding->next[0] = '\0';
	wording_add(finding->next,
		    "Run `hooklag doctor --port N` to see whether any still waits, and for what.");
}
