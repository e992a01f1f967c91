#include "timeline/join/callers.h"

#include "timeline/calls/calls.h"
#include "timeline/join/threads.h"
#include "timeline/model/lifetime.h"

/* NULL if the thread has no open request, or has had several at once. */
static struct app_request *sole_request(struct joiner *joiner, const struct call_event *event)
{
	struct app_request *app = NULL;

	while ((app = threads_next(joiner, event->tgid, event->thread, app)))
		if (!app->exchange.result)
			return app->is_shared ? NULL : app;
	return NULL;
}

void callers_take(struct joiner *joiner, const struct call_event *event, size_t size)
{
	struct app_request *app = sole_request(joiner, event);

	calls_take(joiner->emitter->calls, event, size, app);
	if (app)
		lifetime_review(joiner->model, &app->exchange);
}
