#include "collector/session.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "attach/attach.h"
#include "base/array.h"
#include "base/time.h"
#include "clock/watch.h"
#include "collector/console.h"
#include "collector/drain.h"
#include "collector/wait.h"
#include "metrics/metrics.h"
#include "sandbox/sandbox.h"
#include "store/writer.h"

#define ERROR_SIZE 1024
#define LOSS_INTERVAL_US 500000

enum watcher {
	WATCH_TICK,
	WATCH_MORE,
	WATCH_RING,
	WATCH_LOSS,
	WATCH_SIGNAL,
	WATCH_DURATION,
	WATCH_ATTACHER,
	WATCH_STEADY,
	WATCHER_COUNT,
};

struct session {
	const struct trace_options *options;
	struct sandbox_user user;
	struct provider_set *providers;
	struct zone *zone;
	struct reference *reference;

	int backoff_fd;
	bool stopped_waiting;
	struct attachment attachment;
	bool attached, attacher_died;
	struct drain *drain;
	struct clock_watch *clock;
	struct event_base *base;
	struct event *watchers[WATCHER_COUNT];
	sigset_t stop_signals;
	int signal_fd;
	int64_t started_at, started_mono_ns;

	struct console *console;
	bool stdout_failed;
	struct store_writer *store;
	struct metrics *metrics;
	struct diagnosis *diagnosis;
	struct tally tally;
};

static void emit(void *context, const struct record *record)
{
	struct session *session = context;

	tally_add(&session->tally, record);
	diagnosis_add(session->diagnosis, record);
	if (session->store)
		store_writer_add(session->store, record);
	if (session->metrics)
		metrics_add(session->metrics, record);
	console_add(session->console, record);
}

static void init_record(const struct session *session, struct record *record, enum record_type type)
{
	record_init(record, type);
	snprintf(record->host, sizeof(record->host), "%s", session->options->host);
}

static int64_t now_at(void)
{
	return time_now_ns(CLOCK_REALTIME) / 1000;
}

static void emit_loss(struct session *session, const char *where, int64_t events)
{
	struct record record;

	if (!events)
		return;
	init_record(session, &record, RECORD_LOSS);
	record.loss.at = now_at();
	record.loss.events = events;
	snprintf(record.loss.where, sizeof(record.loss.where), "%s", where);
	emit(session, &record);
}

static void emit_output_losses(struct session *session)
{
	emit_loss(session, "stdout", console_take_lost(session->console));
	if (session->store)
		emit_loss(session, "database", store_writer_take_lost(session->store));
}

static void emit_unseen_at_start(struct session *session)
{
	struct record record;

	init_record(session, &record, RECORD_UNSEEN);
	record.unseen.at = session->started_at;
	record.unseen.reason = session->attachment.unseen;
	snprintf(record.unseen.process, sizeof(record.unseen.process), "%s",
		 session->attachment.unseen_process);
	emit(session, &record);
}

static void check_stdout(struct session *session)
{
	int error = console_error(session->console);

	if (!error || session->stdout_failed)
		return;
	session->stdout_failed = true;
	if (error == EPIPE || (!session->store && !session->metrics))
		event_base_loopbreak(session->base);
	else
		console_warn("cannot write to stdout: %s; tracing goes on without it",
			     strerror(error));
}

static void on_drain(evutil_socket_t fd, short what, void *context)
{
	struct session *session = context;

	(void)fd, (void)what;
	/* Through the loop, so that a flood cannot keep signals and scrapers waiting. */
	if (drain_run(session->drain))
		evtimer_add(session->watchers[WATCH_MORE], &(struct timeval){0});
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
	struct session *session = context;

	on_drain(fd, what, session);
	console_flush(session->console);
	check_stdout(session);
}

static void on_loss(evutil_socket_t fd, short what, void *session)
{
	(void)fd, (void)what;
	emit_output_losses(session);
}

static void on_stop(evutil_socket_t fd, short what, void *context)
{
	struct session *session = context;

	(void)fd, (void)what;
	event_base_loopbreak(session->base);
}

static void on_attacher(evutil_socket_t fd, short what, void *context)
{
	struct session *session = context;

	/* Ctrl-C and systemd signal both processes, and the attacher may be the first to go. */
	session->attacher_died = !console_is_told_to_stop(session->console);
	on_stop(fd, what, session);
}

static void on_steady(evutil_socket_t fd, short what, void *context)
{
	const struct session *session = context;

	(void)fd, (void)what;
	trace_backoff_clear(session->backoff_fd);
}

static int64_t wall_offset_ns(void *context, uint64_t mono_ns)
{
	const struct session *session = context;

	return clock_watch_offset_ns(session->clock, mono_ns);
}

static void warn_of_provider(const char *message)
{
	console_warn("%s", message);
}

/* Were stdout closed, the next socket would take its number, and the records with it. */
static int fill_standard_streams(struct session *session)
{
	(void)session;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return cli_fail("descriptor %d is closed; redirect it to a file", fd);
	return CLI_DONE;
}

/* All that can be refused without root, and all that needs files or DNS. */
static int prepare(struct session *session)
{
	const struct trace_options *options = session->options;
	const struct provider_route *any = &options->routes[0];
	size_t skipped = !any->id && !any->paid_at && !any->sent_at && !any->zone;
	char error[ERROR_SIZE];

	session->providers = provider_set_new(any + skipped, options->route_count - skipped,
					      warn_of_provider, error, sizeof(error));
	if (!session->providers)
		return cli_fail("%s", error);
	if (!sandbox_find_user(options->user, &session->user))
		return cli_fail("--user cannot be '%s'; give a user that exists and is not root",
				options->user);
	if (options->ntp) {
		session->reference = reference_open(options->ntp, error, sizeof(error));
		if (!session->reference)
			return cli_fail("%s", error);
	}
	session->zone = zone_load(NULL);
	return CLI_DONE;
}

/* Each attach patches the kernel's code, so a service that keeps failing must try ever less often.
 */
static int wait_for_turn(struct session *session)
{
	const struct trace_options *options = session->options;
	int delay_s = 0;

	if (options->backoff) {
		session->backoff_fd = trace_backoff_open(options->backoff, &delay_s);
		if (session->backoff_fd < 0)
			return cli_fail(
				"cannot count starts in %s: %s; give --backoff a file of its own",
				options->backoff,
				errno == EBADMSG ? "it holds something else" : strerror(errno));
	}
	if (delay_s)
		cli_warn("the last start did not end well, so this one waits %d s", delay_s);
	session->stopped_waiting = (delay_s && !trace_wait_seconds(delay_s)) ||
				   (options->wait && !trace_wait_for_port(&options->target));
	return CLI_DONE;
}

static int attach(struct session *session)
{
	char error[ERROR_SIZE];

	if (attach_start(&session->options->target, &session->attachment, error, sizeof(error)))
		return cli_fail("%s", error);
	session->attached = true;
	return CLI_DONE;
}

/* They stay blocked and pending to the end, in the threads too. */
static int block_signals(struct session *session)
{
	struct sigaction hangup;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&session->stop_signals);
	sigaddset(&session->stop_signals, SIGINT);
	sigaddset(&session->stop_signals, SIGTERM);
	/* Under nohup, the trace is meant to outlive its terminal. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&session->stop_signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &session->stop_signals, NULL);
	session->signal_fd = signalfd(-1, &session->stop_signals, SFD_NONBLOCK | SFD_CLOEXEC);
	if (session->signal_fd < 0)
		return cli_fail("cannot watch for signals: %s", strerror(errno));
	return CLI_DONE;
}

static int open_outputs(struct session *session)
{
	const struct trace_options *options = session->options;
	char error[ERROR_SIZE];

	session->base = event_base_new();
	session->diagnosis = diagnosis_new();
	if (!session->base || !session->diagnosis)
		return cli_fail("cannot start tracing: %s", strerror(errno));
	diagnosis_set_max_offset(session->diagnosis, options->max_offset_us);
	if (options->metrics) {
		session->metrics = metrics_open(session->base, options->metrics, options->host,
						error, sizeof(error));
		if (!session->metrics)
			return cli_fail("%s", error);
	}
	if (!options->db)
		return CLI_DONE;
	session->store = store_writer_open(&(struct store_writer_options){
		.path = options->db,
		.host = options->host,
		.retain_us = options->retain_us,
		.complain = console_warn,
	});
	return session->store ? CLI_DONE : CLI_CANNOT_RUN;
}

static int open_sources(struct session *session)
{
	const struct trace_options *options = session->options;
	struct clock_watch_options clock = {
		.host = options->host,
		.reference = session->reference,
		.max_offset_us = options->max_offset_us,
		.emit = emit,
		.context = session,
		.warn = console_warn,
	};
	struct timeline_options timeline = {
		.host = options->host,
		.paths = options->paths.prefixes,
		.path_count = options->paths.count,
		.has_id_probe = session->attachment.has_id_probe,
		.edge_is_proxy = session->attachment.edge_is_proxy,
		.reads_are_unseen = session->attachment.unseen == UNSEEN_IO_URING ||
				    session->attachment.unseen == UNSEEN_32_BIT,
		.has_entry_probe = options->target.probes[TARGET_ENTRY],
		.has_done_probe = options->target.probes[TARGET_DONE],
		.has_visible_probe = options->target.probes[TARGET_VISIBLE],
		.providers = session->providers,
		.context = session,
		.wall_offset_ns = wall_offset_ns,
		.emit = emit,
	};

	if (getrandom(&timeline.run_id, sizeof(timeline.run_id), 0) < 0)
		return cli_fail("cannot get random bytes for record ids: %s", strerror(errno));
	session->clock = clock_watch_open(session->base, &clock);
	if (!session->clock)
		return cli_fail("cannot watch the clock: %s", strerror(errno));
	session->drain =
		drain_open(session->attachment.ring_fd, session->attachment.shared_fd, &timeline);
	if (!session->drain)
		return cli_fail("cannot map the ring buffer: %s; check the memory limits",
				strerror(errno));
	return CLI_DONE;
}

static int confine(struct session *session)
{
	const char *failed = sandbox_enter(&session->user);

	if (failed)
		return cli_fail("cannot %s: %s; traffic is parsed only in a sandbox, so allow this "
				"in the container or service",
				failed, strerror(errno));
	if (!geteuid())
		cli_warn(
			"cannot leave root without CAP_SETUID; parsing as root with no capability");
	return CLI_DONE;
}

static int add_watchers(struct session *session)
{
	const struct {
		int fd;
		short what;
		event_callback_fn call;
		int64_t interval_us; /* a timer with none is not started */
	} table[WATCHER_COUNT] = {
		[WATCH_TICK] = {-1, EV_PERSIST, on_tick, DRAIN_INTERVAL_MS * 1000},
		[WATCH_MORE] = {-1, 0, on_drain, 0},
		[WATCH_RING] = {drain_fd(session->drain), EV_READ | EV_ET | EV_PERSIST, on_drain,
				0},
		[WATCH_LOSS] = {-1, EV_PERSIST, on_loss, LOSS_INTERVAL_US},
		[WATCH_SIGNAL] = {session->signal_fd, EV_READ, on_stop, 0},
		[WATCH_DURATION] = {-1, 0, on_stop, session->options->duration_us},
		[WATCH_ATTACHER] = {session->attachment.peer_fd, EV_READ, on_attacher, 0},
		[WATCH_STEADY] = {-1, 0, on_steady, TRACE_STEADY_US},
	};

	for (size_t i = 0; i < WATCHER_COUNT; i++) {
		int64_t us = table[i].interval_us;
		struct timeval interval = {us / 1000000, us % 1000000};
		struct event *event = event_new(session->base, table[i].fd, table[i].what,
						table[i].call, session);

		session->watchers[i] = event;
		if (!event || ((us || table[i].fd >= 0) && event_add(event, us ? &interval : NULL)))
			return cli_fail("cannot set up the event loop: %s", strerror(errno));
	}
	return CLI_DONE;
}

static int start_threads(struct session *session)
{
	session->console = console_open(session->options->json, session->options->quiet,
					session->zone, &session->stop_signals);
	if (!session->console)
		return cli_fail("cannot start a thread: %s; check the limit on processes",
				strerror(errno));
	return session->store && !store_writer_start(session->store) ? CLI_CANNOT_RUN : CLI_DONE;
}

static void detach(void *context)
{
	struct session *session = context;

	if (session->attached)
		attach_stop(&session->attachment);
	session->attached = false;
}

static void sum_up(struct session *session, int64_t elapsed_us)
{
	struct verdict verdict;
	struct record record;
	struct summary *summary = &record.summary;

	init_record(session, &record, RECORD_SUMMARY);
	diagnosis_conclude(session->diagnosis, &verdict);
	tally_count(&session->tally, summary);
	summary->at = now_at();
	summary->started_at = session->started_at;
	summary->unbound_probes = (int64_t)drain_unbound_probes(session->drain);
	snprintf(summary->verdict, sizeof(summary->verdict), "%s",
		 cause_name(verdict.findings[0].cause));
	if (session->store)
		store_writer_add(session->store, &record);
	store_writer_close(session->store);
	session->store = NULL;
	console_print_summary(session->console, &session->tally, &record, elapsed_us, &verdict);
}

static int trace(struct session *session)
{
	session->started_at = now_at();
	session->started_mono_ns = time_now_ns(CLOCK_MONOTONIC);
	console_warn("tracing %s", session->attachment.description);
	console_print_header(session->console);
	clock_watch_start(session->clock, session->started_at);
	if (session->attachment.unseen)
		emit_unseen_at_start(session);

	bool failed = event_base_dispatch(session->base) < 0;
	int64_t elapsed_us = (time_now_ns(CLOCK_MONOTONIC) - session->started_mono_ns) / 1000;

	/*
	 * Probes go one by one, and what the rest report meanwhile is half a story, so the drain
	 * ends first. But the receiver carries no probe while a slow reader is waited for.
	 */
	console_linger(session->console, detach, session);
	clock_watch_finish(session->clock);
	drain_finish(session->drain);
	detach(session);
	if (session->store)
		store_writer_flush(session->store);
	emit_output_losses(session);
	sum_up(session, elapsed_us);
	if (session->attacher_died)
		console_warn("the attacher (pid %d) died, and its probes with it; see dmesg for an "
			     "out-of-memory kill, then start the trace again",
			     session->attachment.pid);
	return failed || session->attacher_died ? CLI_CANNOT_RUN : CLI_DONE;
}

static int release(struct session *session, int status)
{
	detach(session);
	for (size_t i = 0; i < WATCHER_COUNT; i++)
		if (session->watchers[i])
			event_free(session->watchers[i]);
	if (session->drain)
		drain_close(session->drain);
	clock_watch_close(session->clock);
	metrics_close(session->metrics);
	store_writer_close(session->store);
	if (session->base)
		event_base_free(session->base);

	int error = console_close(session->console);

	if (session->diagnosis)
		diagnosis_free(session->diagnosis);
	if (session->providers)
		provider_set_free(session->providers);
	tally_free(&session->tally);
	reference_close(session->reference);
	zone_free(session->zone);
	if (error && error != EPIPE)
		return cli_fail("cannot write to stdout: %s; check the disk or the pipe behind it",
				strerror(error));
	if (status == CLI_DONE)
		trace_backoff_clear(session->backoff_fd);
	return status;
}

int trace_session_run(const struct trace_options *options)
{
	/* No thread starts before `confine`, and no event is read before `trace`. */
	static int (*const steps[])(struct session *) = {
		fill_standard_streams, prepare,	     wait_for_turn, attach,
		block_signals,	       open_outputs, open_sources,  confine,
		start_threads,	       add_watchers, trace,
	};
	struct session session = {.options = options, .backoff_fd = -1};
	int status = CLI_DONE;

	for (size_t i = 0; status == CLI_DONE && !session.stopped_waiting && i < ARRAY_SIZE(steps);
	     i++)
		status = steps[i](&session);
	return release(&session, status);
}
