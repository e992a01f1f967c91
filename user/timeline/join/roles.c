#include "timeline/join/roles.h"

#include "timeline/join/match.h"
#include "timeline/join/threads.h"
#include "timeline/model/lifetime.h"

/* A server refuses a request, or starts on a file, at once. A later answer may be an app's. */
#define OWN_ANSWER_MAX_NS (250 * MS_NS)
#define SEARCHED_MAX 1024

static bool is_undecided(const struct app_request *app)
{
	return app && app->exchange.may_be_proxys && app->is_on_thread && !app->exchange.result &&
	       !app->exchange.is_opaque;
}

static void give_to_proxy(struct joiner *joiner, struct app_request *app)
{
	threads_forget(joiner, app);
	match_add_request(lifetime_make_proxys(joiner->model, app));
}

/* A thread serves HTTP/1 requests in turn. In HTTP/2, one thread reads and others serve. */
static struct app_request *served_by(struct joiner *joiner, const struct role_event *event)
{
	struct app_request *app = NULL;

	while ((app = threads_next(joiner, event->tgid, event->thread, app)))
		if (!app->exchange.result && !app->exchange.answer.status &&
		    !app->exchange.request.stream)
			return app;
	return NULL;
}

void roles_take(struct joiner *joiner, const struct role_event *event)
{
	struct app_request *app = served_by(joiner, event);

	if (!is_undecided(app))
		return;
	if (event->sign == SIGN_PASSES_ON)
		give_to_proxy(joiner, app);
	else if (event->sign == SIGN_RUNS_APP)
		app->exchange.may_be_proxys = false;
}

static bool may_be_source(const struct exchange *received, const struct exchange *sent)
{
	const struct fingerprint *own = &received->request.print, *other = &sent->request.print;

	/* Requests with no body all look alike, but for their targets. */
	return received->process == sent->process && received->request.stream &&
	       !received->request.is_undecoded && fingerprint_matches(own, other) &&
	       (other->body.length || own->target_hash == other->target_hash) &&
	       received->request.began.mono_ns <= sent->request.began.mono_ns;
}

void roles_find_source(struct joiner *joiner, const struct exchange *sent)
{
	struct exchange *oldest = joiner->model->exchanges, *at = oldest;
	struct app_request *only = NULL;

	if (!sent->process->is_either)
		return;
	/* The list is a ring backwards, so this goes from the youngest. */
	for (int i = 0; i < SEARCHED_MAX && (!i || at != oldest); i++) {
		at = at->prev;
		if (!is_undecided(exchange_at_app(at)) || !may_be_source(at, sent))
			continue;
		if (only)
			return;
		only = exchange_at_app(at);
	}
	if (only)
		give_to_proxy(joiner, only);
}

void roles_answer_begins(struct joiner *joiner, struct exchange *exchange)
{
	struct app_request *app = exchange_at_app(exchange);
	const struct request *request = &exchange->request;

	/* Any app would have given a sign on this thread, so the server answered by itself. */
	if (is_undecided(app) && exchange->process->is_watched && !request->stream &&
	    !app->entry.mono_ns && app->thread == exchange->answer.latest.thread &&
	    exchange->answer.began_mono_ns <
		    later(request->began.mono_ns, request->last_byte_mono_ns) + OWN_ANSWER_MAX_NS)
		give_to_proxy(joiner, app);
}
