#include "collector/loop.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"

enum watcher {
	WATCHER_TICK,
	WATCHER_MORE, /* the drain left events in the ring */
	WATCHER_RING,
	WATCHER_COVERAGE,
	WATCHER_PRESENT,
	WATCHER_SIGNAL,
	WATCHER_DURATION,
	WATCHER_ATTACHER,
	WATCHER_NAMER,
	WATCHER_STEADY,
	WATCHER_COUNT,
};

struct loop {
	struct loop_parts parts;
	struct event *watchers[WATCHER_COUNT];
	bool stdout_failed, attacher_died, namer_died;
};

static void check_stdout(struct loop *loop)
{
	int error = console_error(loop->parts.console);

	if (!error || loop->stdout_failed)
		return;
	loop->stdout_failed = true;
	if (error == EPIPE || !sinks_outlast_stdout(loop->parts.sinks))
		event_base_loopbreak(loop->parts.base);
	else
		console_warn("cannot write to stdout: %s; tracing goes on without it",
			     strerror(error));
}

static void on_drain(evutil_socket_t fd, short what, void *context)
{
	struct loop *loop = context;

	(void)fd, (void)what;
	/* The next batch goes through the loop, so a flood cannot keep signals or scrapers out. */
	if (drain_run(loop->parts.sources->drain))
		evtimer_add(loop->watchers[WATCHER_MORE], &(struct timeval){0});
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
	struct loop *loop = context;

	on_drain(fd, what, loop);
	coverage_check_presence(&loop->parts.sources->coverage);
	sinks_tick(loop->parts.sinks);
	check_stdout(loop);
}

static void on_coverage(evutil_socket_t fd, short what, void *context)
{
	struct loop *loop = context;

	on_drain(fd, what, loop);
	coverage_update(&loop->parts.sources->coverage, false);
}

static void on_present(evutil_socket_t fd, short what, void *context)
{
	struct loop *loop = context;
	struct sources *sources = loop->parts.sources;

	on_drain(fd, what, loop);
	present_look(&sources->present, sources->drain, loop->parts.sinks);
}

static void on_stop(evutil_socket_t fd, short what, void *context)
{
	struct loop *loop = context;

	(void)fd, (void)what;
	event_base_loopbreak(loop->parts.base);
}

static void on_attacher(evutil_socket_t fd, short what, void *context)
{
	struct loop *loop = context;

	/* Ctrl-C and systemd signal both processes, and the attacher may be the first to exit. */
	loop->attacher_died = !signals_ask_to_stop(loop->parts.signals);
	on_stop(fd, what, loop);
}

static void on_namer(evutil_socket_t fd, short what, void *context)
{
	struct loop *loop = context;

	if (drain_take_news(loop->parts.sources->drain))
		return;
	loop->namer_died = !signals_ask_to_stop(loop->parts.signals);
	on_stop(fd, what, loop);
}

static void on_steady(evutil_socket_t fd, short what, void *context)
{
	const struct loop *loop = context;

	(void)fd, (void)what;
	backoff_clear(loop->parts.backoff);
}

static bool add_watchers(struct loop *loop)
{
	const struct loop_parts *parts = &loop->parts;
	const struct {
		int fd; /* -1 for a timer */
		short what;
		event_callback_fn call;
		int64_t interval_us; /* a timer with none is not started */
	} table[] = {
		[WATCHER_TICK] = {-1, EV_PERSIST, on_tick, DRAIN_INTERVAL_MS * MS_US},
		[WATCHER_MORE] = {-1, 0, on_drain, 0},
		[WATCHER_RING] = {drain_fd(parts->sources->drain), EV_READ | EV_ET | EV_PERSIST,
				  on_drain, 0},
		[WATCHER_COVERAGE] = {-1, EV_PERSIST, on_coverage, COVERAGE_INTERVAL_MS * MS_US},
		[WATCHER_PRESENT] = {-1, EV_PERSIST, on_present, PRESENT_INTERVAL_MS * MS_US},
		[WATCHER_SIGNAL] = {parts->signals->fd, EV_READ, on_stop, 0},
		[WATCHER_DURATION] = {-1, 0, on_stop, parts->duration_us},
		[WATCHER_ATTACHER] = {parts->attacher_fd, EV_READ, on_attacher, 0},
		[WATCHER_NAMER] = {parts->sources->attachment->news_fd, EV_READ | EV_PERSIST,
				   on_namer, 0},
		[WATCHER_STEADY] = {-1, 0, on_steady, BACKOFF_STEADY_US},
	};
	ARRAY_COVERS(table, WATCHER_COUNT);

	for (size_t i = 0; i < WATCHER_COUNT; i++) {
		int64_t us = table[i].interval_us;
		struct timeval interval = {us / SECOND_US, us % SECOND_US};
		struct event *event =
			event_new(parts->base, table[i].fd, table[i].what, table[i].call, loop);

		loop->watchers[i] = event;
		if (!event || ((us || table[i].fd >= 0) && event_add(event, us ? &interval : NULL)))
			return false;
	}
	return true;
}

struct loop *loop_open(const struct loop_parts *parts)
{
	struct loop *loop = memory_checked(calloc(1, sizeof(*loop)));

	loop->parts = *parts;
	if (add_watchers(loop))
		return loop;

	int cause = errno;

	loop_close(loop);
	errno = cause;
	return NULL;
}

enum loop_end loop_run(struct loop *loop)
{
	if (event_base_dispatch(loop->parts.base) < 0)
		return LOOP_FAILED;
	if (loop->attacher_died)
		return LOOP_ATTACHER_DIED;
	if (!loop->namer_died)
		return LOOP_STOPPED;
	console_warn(
		"hooklag-names died, so records could not name their containers; see dmesg for an out-of-memory kill, then start the trace again");
	return LOOP_FAILED;
}

void loop_close(struct loop *loop)
{
	if (!loop)
		return;
	for (size_t i = 0; i < WATCHER_COUNT; i++)
		if (loop->watchers[i])
			event_free(loop->watchers[i]);
	free(loop);
}
