#include "display/display.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/memory.h"
#include "display/child.h"
#include "display/interrupts.h"
#include "display/terminal.h"
#include "sandbox/sandbox.h"

/* It bounds the delay of a signal that comes just before a wait, and of `fg` after `bg`. */
#define WAIT_MS 250
/* A signal this long after the first gives up on a collector that does not end. */
#define PATIENCE_US (5 * SECOND_US)

struct display {
	const struct display_setup *setup;
	struct feed *feed;
	struct child child;
	struct zone *zone;
	struct screen screen;
	int64_t frame_mono_us; /* when the last frame came; 0 before the first */
	int64_t drawn_mono_us;
	bool is_changed;  /* since it was drawn */
	bool is_finished; /* the screen will not be shown again */
	int64_t finished_mono_us;
	bool has_failed, has_given_up;
};

static int run_child(void *context)
{
	struct display *display = context;

	feed_keep_private(display->feed);
	return display->setup->collect(display->setup->context, display->feed) ? 0 : 2;
}

/* The trace is told first, since a stalled terminal can hold up the rest. */
static void finish_screen(struct display *display)
{
	interrupts_end_trace();
	terminal_leave();
	if (!display->is_finished)
		display->finished_mono_us = time_now_us(CLOCK_MONOTONIC);
	display->is_finished = true;
	messages_print_new(&display->screen.messages, stderr);
}

static void fail(struct display *display, const char *step)
{
	int error = errno;

	finish_screen(display);
	display->has_failed = true;
	display->setup->complain("cannot %s: %s; use hooklag trace", step, strerror(error));
}

/* No frame is read before this. Until then the terminal is as `trace` would have it. */
static void open_screen(struct display *display)
{
	struct sandbox_user user;
	const char *failed = "find the user";

	display->screen.zone = display->zone = zone_load(NULL);
	if (sandbox_find_user(display->setup->user, &user))
		failed = terminal_open() ? sandbox_enter_with_terminal(&user) : "start ncurses";
	if (failed)
		fail(display, failed);
}

static void take_frame(struct display *display)
{
	if (!display->frame_mono_us)
		open_screen(display);
	if (display->is_finished)
		return;

	const struct frame *frame = feed_take(display->feed);

	if (!frame)
		return;
	screen_take_frame(&display->screen, frame);
	display->frame_mono_us = time_now_us(CLOCK_MONOTONIC);
	display->is_changed = true;
}

/* Returns the bytes read. At the pipe's end it closes it, so that it is polled no more. */
static size_t read_pipe(int *fd, char *bytes, size_t size)
{
	ssize_t length = read(*fd, bytes, size);

	if (!length) {
		close(*fd);
		*fd = -1;
	}
	return length < 0 ? 0 : length;
}

/* Returns whether there was any. The collector writes stdout only at its end, for the summary. */
static bool take_output(struct display *display)
{
	struct messages *messages = &display->screen.messages;
	char err[PIPE_BUF], out[PIPE_BUF];
	size_t err_length = read_pipe(&display->child.err_fd, err, sizeof(err));
	size_t out_length = read_pipe(&display->child.out_fd, out, sizeof(out));

	messages_add(messages, err, err_length, time_now_us(CLOCK_REALTIME));
	if (out_length)
		finish_screen(display);
	if (!display->frame_mono_us || display->is_finished)
		messages_print_new(messages, stderr);
	fwrite(out, 1, out_length, stdout);
	fflush(stdout);
	display->is_changed |= err_length > 0;
	return err_length || out_length;
}

static void take_keys(struct display *display)
{
	for (enum command command; !display->is_finished && terminal_read(&command);) {
		if (command == COMMAND_QUIT)
			finish_screen(display);
		else
			screen_obey(&display->screen, command);
	}
	feed_select(display->feed, screen_selected_id(&display->screen));
	display->is_changed = true;
}

static void take_interrupts(struct display *display)
{
	if (interrupts_take(INTERRUPT_SUSPEND)) {
		terminal_leave();
		interrupts_suspend();
	}
	if (interrupts_take(INTERRUPT_END)) {
		finish_screen(display);
		display->has_given_up =
			time_now_us(CLOCK_MONOTONIC) - display->finished_mono_us > PATIENCE_US;
	}
	if (interrupts_take(INTERRUPT_CONTINUE)) {
		terminal_distrust();
		display->is_changed = true;
	}
	display->is_changed |= interrupts_take(INTERRUPT_RESIZE);
}

static void draw(struct display *display)
{
	int64_t now_mono_us = time_now_us(CLOCK_MONOTONIC);

	if (display->is_finished || !display->frame_mono_us || !terminal_is_ours())
		return;
	/* With no frames it is still drawn, to say so. */
	if (!display->is_changed && now_mono_us - display->drawn_mono_us < SECOND_US)
		return;
	terminal_draw(&display->screen, now_mono_us - display->frame_mono_us);
	display->drawn_mono_us = now_mono_us;
	display->is_changed = false;
}

static void run_once(struct display *display)
{
	bool is_ours = !display->is_finished && terminal_is_ours();
	struct pollfd fds[] = {
		{.fd = is_ours && terminal_is_taken() ? STDIN_FILENO : -1, .events = POLLIN},
		{.fd = is_ours ? feed_fd(display->feed) : -1, .events = POLLIN},
		{.fd = display->child.out_fd, .events = POLLIN},
		{.fd = display->child.err_fd, .events = POLLIN},
	};

	poll(fds, ARRAY_SIZE(fds), WAIT_MS);
	take_interrupts(display);
	while (take_output(display))
		;
	if (fds[0].revents & ~POLLIN)
		finish_screen(display);
	else if (fds[0].revents && terminal_is_taken())
		take_keys(display);
	if (fds[1].revents && !display->is_finished)
		take_frame(display);
	draw(display);
}

static bool follow_child(struct display *display)
{
	int status = 0;

	while (!waitpid(display->child.pid, &status, WNOHANG)) {
		if (display->has_given_up) {
			display->setup->complain(
				"the collector (pid %d) has not ended yet, and is left to end by itself",
				display->child.pid);
			return false;
		}
		run_once(display);
	}
	while (take_output(display))
		;

	/* Before it traces, the collector is ended by the lifeline's signal, as `trace` is by
	 * Ctrl-C. */
	bool is_cancelled = display->is_finished && !display->frame_mono_us &&
			    WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM;

	finish_screen(display);
	if (WIFSIGNALED(status) && !is_cancelled)
		display->setup->complain(
			"the collector (pid %d) died of signal %d (%s), and its probes with it; see "
			"dmesg, then start top again",
			display->child.pid, WTERMSIG(status), strsignal(WTERMSIG(status)));
	return (!status || is_cancelled) && !display->has_failed;
}

bool display_run(const struct display_setup *setup)
{
	if (!terminal_check(setup->complain))
		return false;
	/* If stderr were closed, the next pipe would take its number. */
	if (fcntl(STDERR_FILENO, F_GETFD) < 0)
		dup2(STDOUT_FILENO, STDERR_FILENO);

	struct display *display = memory_checked(calloc(1, sizeof(*display)));
	bool ok = false;

	display->setup = setup;
	display->feed = feed_open();
	if (display->feed && child_start(&display->child, run_child, display)) {
		interrupts_catch(display->child.lifeline_fd, terminal_leave);
		ok = follow_child(display);
	} else {
		setup->complain("cannot start the collector: %s; check the limits on processes, "
				"memory and open files",
				strerror(errno));
	}
	if (display->feed)
		feed_close(display->feed);
	zone_free(display->zone);
	free(display);
	return ok;
}
