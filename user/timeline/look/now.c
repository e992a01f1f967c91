#include "timeline/look/now.h"

#include <string.h>
#include <sys/param.h>

#include "timeline/emit/callback.h"
#include "timeline/emit/children.h"
#include "timeline/emit/downstream.h"
#include "timeline/emit/stalls.h"
#include "timeline/emit/workers.h"

/* A handler that makes many short calls is always in one, which says nothing of its delay. */
#define WAIT_MIN_NS (100 * MS_NS)
/* A handler that starts a child this soon, and then makes no call, is taken to wait for it. */
#define CHILD_SOON_NS (250 * MS_NS)
#define TURN_NS (10 * SECOND_NS)

/* While searches are scarce, those that have lately had one leave the rest to the others. */
static struct call_wait find_call(struct looker *looker, const struct app_request *app)
{
	const struct emitter *emitter = looker->joiner->emitter;
	uint64_t now_mono_ns = emitter->model->now_mono_ns;
	bool has_had_turn = app->searched_mono_ns && app->searched_mono_ns + TURN_NS > now_mono_ns;
	struct call_wait wait =
		calls_awaited(emitter->calls, app, now_mono_ns,
			      looker->calls > (has_had_turn ? LOOK_CALLS_MAX / 2 : 0));

	looker->calls -= wait.searched;
	if (wait.searched)
		((struct app_request *)app)->searched_mono_ns = now_mono_ns;
	return wait;
}

/*
 * The peer that most of a listener's open requests wait for, while none waits for another. Their
 * senders may have left long ago.
 */
static struct call_wait find_call_of_holders(struct looker *looker, const struct course *course)
{
	const struct emitter *emitter = looker->joiner->emitter;
	uint64_t listener = workers_listener(course->queued.conn);
	const struct app_request *app;
	struct call_wait found = {0};
	int seen = 0, lead = 0;

	DL_FOREACH2(emitter->workers->serving, app, serving_next) {
		if (++seen > HOLDERS_SEARCHED_MAX)
			break;
		if (workers_listener(app->exchange.conn) != listener)
			continue;

		struct call_wait wait =
			calls_awaited(emitter->calls, app, emitter->model->now_mono_ns, false);

		if (wait.blame.waited_ns < WAIT_MIN_NS) {
			lead--;
			continue;
		}
		if (found.blame.peer && found.blame.peer != wait.blame.peer)
			return (struct call_wait){0};
		if (wait.blame.waited_ns > found.blame.waited_ns)
			found = wait;
		lead++;
	}
	found.blame.waited_ns = found.blame.longest_ns =
		earlier(found.blame.waited_ns, emitter->model->now_mono_ns - course->stage_mono_ns);
	found.evidence = EVIDENCE_INFERRED;
	found.is_behind_others = true;
	return lead > 0 ? found : (struct call_wait){0};
}

void now_copy(struct callback *to, const struct callback *from, enum holdup holdup)
{
#define COPY(field) memcpy(&to->field, &from->field, sizeof(to->field))
	switch (holdup) {
	case HOLDUP_DOWNSTREAM:
		COPY(downstream_peer);
		COPY(downstream_us);
		COPY(downstream_calls);
		COPY(downstream_evidence);
		COPY(downstream_service);
		COPY(downstream_result);
		COPY(downstream_process);
		break;
	case HOLDUP_CHILD:
		COPY(child_us);
		COPY(child_process);
		break;
	case HOLDUP_HELD:
		COPY(held_by);
		break;
	case HOLDUP_PAUSED:
		COPY(paused_us);
		COPY(paused_by);
		break;
	case HOLDUP_THROTTLED:
	case HOLDUP_COUNT:
		break;
	}
#undef COPY
}

static int64_t since_us(const struct draft *draft, const struct course *course, uint64_t mono_ns)
{
	return draft_between_us(draft, later(mono_ns, course->stage_mono_ns), draft->end_mono_ns);
}

static struct open_holdup name_call(struct calls *calls, const struct draft *draft,
				    const struct course *course, const struct call_wait *wait)
{
	struct callback *callback = draft->callback;
	char earlier_peer[sizeof(callback->downstream_peer)];
	int64_t earlier_us = callback->downstream_us, earlier_calls = callback->downstream_calls;

	memcpy(earlier_peer, callback->downstream_peer, sizeof(earlier_peer));
	if (!downstream_fill(draft, calls, &wait->blame, wait->evidence))
		return (struct open_holdup){0};

	int64_t us = since_us(draft, course, draft->end_mono_ns - wait->blame.waited_ns);

	callback->downstream_us = us;
	if (earlier_us > us && !strcmp(earlier_peer, callback->downstream_peer)) {
		callback->downstream_us = earlier_us;
		callback->downstream_calls = earlier_calls;
	}
	return (struct open_holdup){us, HOLDUP_DOWNSTREAM, wait->evidence, wait->is_behind_others};
}

static struct open_holdup name_child(const struct draft *draft, const struct course *course,
				     const struct child_wait *wait)
{
	struct callback *callback = draft->callback;
	int64_t us = since_us(draft, course, wait->since_mono_ns);

	callback->child_us = MAX(callback->child_us, us);
	memcpy(callback->child_process, wait->name, sizeof(callback->child_process));
	return (struct open_holdup){.us = us,
				    .holdup = HOLDUP_CHILD,
				    .evidence = wait->is_seen_waiting ? EVIDENCE_CERTAIN
								      : EVIDENCE_INFERRED};
}

/* Any other thread is seen to wait for its child, but an event loop and a JVM's thread are not. */
static bool may_wait_for(const struct child_wait *child, const struct draft *draft,
			 const struct course *course, const struct call_wait *call)
{
	const struct app_request *app = course->app;
	const struct process *process = app->exchange.process;
	bool hides_wait = !strcmp(process->name, "java") || app->is_shared || !app->waits ||
			  app->waits->last.is_in_loop || app->waits->last_woke_mono_ns != NEVER;

	return hides_wait && !process->is_go && !call->is_in_doubt && !call->blame.peer &&
	       child->since_mono_ns <= course->handler.from_mono_ns + CHILD_SOON_NS +
					       1000 * MAX(draft->callback->downstream_us, 0);
}

static struct open_holdup find_in_handler(const struct emitter *emitter, const struct draft *draft,
					  const struct course *course, const struct call_wait *call)
{
	struct child_wait child = children_awaited(emitter->children, course->app);
	bool has_child =
		child.since_mono_ns && child.since_mono_ns + WAIT_MIN_NS <= draft->end_mono_ns;

	/* A poll for a child's output looks like one for the answer to an earlier write. */
	bool is_call_later = call->evidence == EVIDENCE_CERTAIN &&
			     call->blame.waited_ns < draft->end_mono_ns - child.since_mono_ns;

	if (has_child && !is_call_later &&
	    (child.is_seen_waiting || may_wait_for(&child, draft, course, call)))
		return name_child(draft, course, &child);
	if (call->blame.waited_ns >= WAIT_MIN_NS && !(has_child && call->is_behind_others))
		return name_call(emitter->calls, draft, course, call);
	return (struct open_holdup){0};
}

static struct open_holdup find_in_queue(struct looker *looker, const struct draft *draft,
					const struct course *course)
{
	/* `held_by` is for the callback's longest wait for a worker, which may be over. */
	if (!*draft->callback->held_by || course->queued.to_mono_ns != draft->end_mono_ns)
		return (struct open_holdup){0};

	struct call_wait call = find_call_of_holders(looker, course);

	if (call.blame.waited_ns >= WAIT_MIN_NS)
		return name_call(looker->joiner->emitter->calls, draft, course, &call);
	return (struct open_holdup){.us = since_us(draft, course, 0),
				    .holdup = HOLDUP_HELD,
				    .evidence = EVIDENCE_CERTAIN};
}

void now_complete(struct looker *looker, const struct draft *draft, struct course *course,
		  struct open_holdup *now)
{
	const struct emitter *emitter = looker->joiner->emitter;
	bool is_queued = course->stage == SEGMENT_APP_BACKLOG || course->stage == SEGMENT_APP_WAIT;
	bool is_in_app = course->app && !course->app->exchange.result &&
			 (course->stage == SEGMENT_DISPATCH || course->stage == SEGMENT_HANDLER);
	struct call_wait call = is_in_app ? find_call(looker, course->app) : (struct call_wait){0};
	struct calls_account account = {0};
	struct stretch stop = {0};

	if (course->handler.from_mono_ns)
		account =
			calls_account_own(emitter->calls, course->app, course->handler.to_mono_ns);
	account.inferred.is_in_doubt = call.is_in_doubt || call.evidence == EVIDENCE_INFERRED;
	callback_complete(emitter, draft, course, account);

	if (is_queued || is_in_app)
		stop = stalls_find_stop(emitter->apps, course);
	*now = (struct open_holdup){0};
	/* An app that stands still cannot take an answer, so a pause comes before all else. */
	if (stop.kind) {
		draft->callback->paused_by = stop.kind;
		*now = (struct open_holdup){.us = since_us(draft, course, stop.from_mono_ns),
					    .holdup = HOLDUP_PAUSED,
					    .evidence = EVIDENCE_CERTAIN};
	} else if (is_queued) {
		*now = find_in_queue(looker, draft, course);
	} else if (is_in_app) {
		*now = find_in_handler(emitter, draft, course, &call);
	}
}
