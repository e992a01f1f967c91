#include "collector/collector.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "attach/attach.h"
#include "attach/limits.h"
#include "attach/requirements.h"
#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"
#include "collector/backoff.h"
#include "collector/claims.h"
#include "collector/console.h"
#include "collector/loop.h"
#include "collector/signals.h"
#include "collector/sinks.h"
#include "collector/sources.h"
#include "collector/wait.h"
#include "discover/resolve.h"
#include "discover/survey.h"
#include "sandbox/sandbox.h"
#include "store/write/health.h"
#include "store/write/keeper.h"

#define ERROR_SIZE 1024

struct collector {
	struct collector_settings *settings; /* a copy, whose target is resolved in place */
	complaint *complain;
	struct sandbox_user user;
	struct backoff backoff;
	bool is_cancelled; /* a signal came while it waited to attach */
	struct keeper *keeper;
	struct store_health health;
	struct attachment attachment;
	bool is_attached;
	struct signals signals;
	struct event_base *base;
	struct console *console;
	struct sources sources;
	struct sinks *sinks;
	struct loop *loop;
};

#define FAIL(collector, ...) ((collector)->complain(__VA_ARGS__), false)

/* If stdout were closed, the next socket would take its number and be sent the records. */
static bool fill_standard_streams(struct collector *collector)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return FAIL(collector, "descriptor %d is closed; redirect it to a file",
				    fd);
	return true;
}

static bool check_limits(struct collector *collector)
{
	for (const struct limit *limit = limits; limit->code; limit++) {
		if (!limit->applies(&collector->settings->target))
			continue;
		collector->complain("%s", limit->text);
		if (limit->leaves_nothing)
			return false;
	}
	return true;
}

/* Comes early, so that a bad setting is refused without root and before anything is attached. */
static bool check_settings(struct collector *collector)
{
	const struct collector_settings *settings = collector->settings;

	if (!sources_prepare(&collector->sources, settings, collector->complain))
		return false;
	if (!sandbox_find_user(settings->user, &collector->user))
		return FAIL(
			collector,
			"--user cannot be '%s'; give a user that exists and is not root, or a number as in 65534:65534",
			settings->user);
	return true;
}

static bool wait_for_turn(struct collector *collector)
{
	const struct collector_settings *settings = collector->settings;
	int delay_s = 0;

	if (settings->backoff &&
	    !backoff_open(&collector->backoff, settings->backoff, collector->complain, &delay_s))
		return false;
	if (delay_s)
		collector->complain("the last start did not end well, so this one waits %d s",
				    delay_s);
	collector->is_cancelled =
		(delay_s && !wait_seconds(delay_s)) ||
		(settings->wait && !wait_for_port(&settings->target, collector->complain));
	return true;
}

static void tell_of_relay(void *collector, bool is_followed, const char *text)
{
	(void)is_followed;
	((struct collector *)collector)->complain("%s", text);
}

static bool resolve(struct collector *collector)
{
	struct target *target = &collector->settings->target;
	char error[ERROR_SIZE];

	/* Without privilege no container can be seen, which would hide the real cause. */
	if ((target->any_netns && requirements_check(error, sizeof(error))) ||
	    resolve_target(target, tell_of_relay, collector, error, sizeof(error)))
		return FAIL(collector, "%s", error);
	return true;
}

/* Comes before the attach, so that a second trace of a port is refused with nothing attached. */
static bool claim_database(struct collector *collector)
{
	const struct collector_settings *settings = collector->settings;
	char error[ERROR_SIZE];
	struct survey survey;

	if (!settings->db)
		return true;
	if (requirements_check(error, sizeof(error)) ||
	    survey_run(&collector->settings->target, &survey, error, sizeof(error)))
		return FAIL(collector, "%s", error);

	struct claim claim = claims_of(&survey);

	survey_free(&survey);
	collector->keeper = keeper_start(settings->db, &claim, collector->complain);
	claims_free(&claim);
	return collector->keeper;
}

static bool attach(struct collector *collector)
{
	char error[ERROR_SIZE];

	collector->is_attached = !attach_start(&collector->settings->target, &collector->attachment,
					       error, sizeof(error));
	return collector->is_attached || FAIL(collector, "%s", error);
}

static void detach(void *context)
{
	struct collector *collector = context;

	if (collector->is_attached)
		attach_stop(&collector->attachment);
	collector->is_attached = false;
}

static bool block_signals(struct collector *collector)
{
	return signals_block(&collector->signals) ||
	       FAIL(collector, "cannot watch for signals: %s", strerror(errno));
}

static bool open_sinks(struct collector *collector)
{
	collector->base = event_base_new();
	if (!collector->base)
		return FAIL(collector, "cannot start tracing: %s", strerror(errno));
	collector->sinks =
		sinks_open(&(struct sink_setup){.settings = collector->settings,
						.base = collector->base,
						.console = collector->console,
						.keeper = collector->keeper,
						.earlier_fd = collector->attachment.earlier_fd,
						.health = &collector->health,
						.complain = collector->complain});
	return collector->sinks;
}

static bool open_sources(struct collector *collector)
{
	return sources_open(&collector->sources, &collector->attachment, collector->base,
			    collector->sinks);
}

static bool confine(struct collector *collector)
{
	const char *failed = sandbox_enter(&collector->user);

	if (failed)
		return FAIL(collector,
			    "cannot %s: %s; traffic is parsed only in a sandbox, so allow this in "
			    "the container or service",
			    failed, strerror(errno));
	if (!geteuid())
		collector->complain(
			"cannot leave root without CAP_SETUID; parsing as root with no capability");
	return true;
}

static bool start_threads(struct collector *collector)
{
	if (!console_start(collector->console))
		return FAIL(collector, "cannot start a thread: %s; check the limit on processes",
			    strerror(errno));
	return sinks_start(collector->sinks);
}

static bool open_loop(struct collector *collector)
{
	collector->loop = loop_open(&(struct loop_parts){
		.base = collector->base,
		.sources = &collector->sources,
		.sinks = collector->sinks,
		.console = collector->console,
		.signals = &collector->signals,
		.backoff = &collector->backoff,
		.attacher_fd = collector->attachment.peer_fd,
		.duration_us = collector->settings->duration_us,
	});
	return collector->loop ||
	       FAIL(collector, "cannot set up the event loop: %s", strerror(errno));
}

static bool trace(struct collector *collector)
{
	int64_t started_at = time_now_us(CLOCK_REALTIME);
	int64_t started_mono_us = time_now_us(CLOCK_MONOTONIC);

	/* Most of it was used once, as the libraries of other commands set themselves up. */
	memory_give_back_code();
	console_warn("tracing %s", collector->attachment.description);
	sinks_begin(collector->sinks);
	sources_start(&collector->sources, started_at);

	enum loop_end end = loop_run(collector->loop);
	int64_t elapsed_us = time_now_us(CLOCK_MONOTONIC) - started_mono_us;

	/*
	 * The sources end before the detach: probes are removed one by one, so a request seen
	 * meanwhile would lack stamps. The exception is a slow reader of stdout. The console
	 * detaches before it waits for one, so that the receiver is not probed for longer.
	 */
	console_linger(collector->console, detach, collector);
	attach_last_call(&collector->attachment);
	sources_finish(&collector->sources);
	detach(collector);
	sinks_finish(collector->sinks, started_at, elapsed_us,
		     (int64_t)drain_unbound_probes(collector->sources.drain));
	if (end == LOOP_ATTACHER_DIED)
		console_warn("the attacher (pid %d) died, and its probes with it; see dmesg for an "
			     "out-of-memory kill, then start the trace again",
			     collector->attachment.pid);
	if (collector->health.ends_trace)
		console_warn("%s, so the trace has ended; start it again",
			     collector->health.has_no_keeper
				     ? "the database's keeper died"
				     : "the database is gone, and its path is read-only");
	return end == LOOP_STOPPED && !collector->health.ends_trace;
}

/* Returns the errno with which stdout failed, or 0. */
static int release(struct collector *collector)
{
	detach(collector);
	loop_close(collector->loop);
	sources_close(&collector->sources);
	sinks_close(collector->sinks);
	keeper_stop(collector->keeper);
	if (collector->base)
		event_base_free(collector->base);
	return console_close(collector->console);
}

bool collector_run(const struct collector_settings *settings, complaint *complain)
{
	/*
	 * Security rests on this order. Every file and socket is opened before `confine`, no thread
	 * starts until after it, and no traffic is read before `trace`.
	 */
	static bool (*const steps[])(struct collector *) = {
		fill_standard_streams,
		check_limits,
		check_settings,
		wait_for_turn,
		resolve,
		claim_database,
		attach,
		block_signals,
		open_sinks,
		open_sources,
		confine,
		start_threads,
		open_loop,
		trace,
	};
	struct collector_settings copy = *settings;
	struct collector collector = {.settings = &copy, .complain = complain};
	bool ok = true;

	collector.console = console_open(&collector.signals, complain);
	for (size_t i = 0; ok && !collector.is_cancelled && i < ARRAY_SIZE(steps); i++)
		ok = steps[i](&collector);

	int error = release(&collector);

	/* A closed pipe is how a reader such as `head` says that it has had enough. */
	if (error && error != EPIPE)
		return FAIL(&collector,
			    "cannot write to stdout: %s; check the disk or the pipe behind it",
			    strerror(error));
	if (ok)
		backoff_clear(&collector.backoff);
	return ok;
}
