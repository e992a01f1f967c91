#include "collector/console.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "collector/outlet.h"

#define STDOUT_CAPACITY (2 * 1024 * 1024)
#define STDERR_CAPACITY (128 * 1024)
#define DRAFT_SIZE (96 * 1024) /* holds a summary with every finding */
#define PATIENCE_MS 5000
/* For stderr once stdout has been given up, since the two may be one pipe. */
#define LAST_PATIENCE_MS 1000
#define WAIT_STEP_MS 100

struct console {
	const struct signals *signals;
	struct outlet *out, *err;
	void (*before_waiting)(void *context); /* set by console_linger */
	void *context;
	bool abandoned; /* the reader of stdout has been given up */
	FILE *draft;
	char draft_text[DRAFT_SIZE];
};

/* These are global because a complaint takes no context. */
static struct outlet *_Atomic messages;
static complaint *complain_directly;

void console_warn(const char *format, ...)
{
	struct outlet *outlet = messages;
	char message[1024], line[sizeof(message) + 16];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments); // NOLINT(clang-analyzer-valist.*)
	va_end(arguments);
	if (!outlet) {
		complain_directly("%s", TEXT_SAFE(message));
		return;
	}
	outlet_add(outlet, line, snprintf(line, sizeof(line), "hooklag: %s\n", TEXT_SAFE(message)));
	outlet_flush(outlet);
}

/* Returns false if the reader was given up. */
static bool wait_for_reader(struct console *console, struct outlet *outlet)
{
	uint64_t written = outlet_written(outlet);

	for (int idle_ms = 0; !outlet_wait(outlet, WAIT_STEP_MS); idle_ms += WAIT_STEP_MS) {
		if (written != outlet_written(outlet) || !signals_ask_to_stop(console->signals))
			idle_ms = 0;
		if (idle_ms >= (console->abandoned ? LAST_PATIENCE_MS : PATIENCE_MS))
			return false;
		written = outlet_written(outlet);
	}
	return true;
}

void console_wait_for_stdout(struct console *console)
{
	if (console->abandoned || wait_for_reader(console, console->out))
		return;
	console->abandoned = true;
	console_warn("nothing has read stdout for 5 s, so its last records are dropped");
}

bool console_print(struct console *console, const char *text, size_t length)
{
	if (outlet_add(console->out, text, length))
		return true;
	if (!console->before_waiting)
		return false;
	console->before_waiting(console->context);
	console_wait_for_stdout(console);
	return outlet_add(console->out, text, length);
}

bool console_is_crowded(const struct console *console)
{
	return !console->before_waiting && outlet_is_crowded(console->out);
}

FILE *console_draft(struct console *console)
{
	return console->draft;
}

/* Returns the draft's length. Its text lasts until the next write to it. */
static size_t end_draft(struct console *console)
{
	fflush(console->draft);

	long length = ftell(console->draft);

	rewind(console->draft);
	return length < 0 ? 0 : length;
}

bool console_print_draft(struct console *console)
{
	return console_print(console, console->draft_text, end_draft(console));
}

void console_print_draft_on_stderr(struct console *console)
{
	size_t length = end_draft(console);

	if (!console_error(console))
		outlet_add(console->err, console->draft_text, length);
	wait_for_reader(console, console->err);
}

void console_flush(struct console *console)
{
	outlet_flush(console->out);
}

void console_yield_to_stderr(struct console *console)
{
	outlet_wait(console->err, WAIT_STEP_MS);
}

int console_error(struct console *console)
{
	return outlet_error(console->out);
}

void console_linger(struct console *console, void (*before_waiting)(void *context), void *context)
{
	console->before_waiting = before_waiting;
	console->context = context;
}

struct console *console_open(const struct signals *signals, complaint *complain)
{
	struct console *console = memory_checked(calloc(1, sizeof(*console)));

	console->signals = signals;
	console->draft = memory_checked(fmemopen(console->draft_text, DRAFT_SIZE, "w"));
	complain_directly = complain;
	return console;
}

bool console_start(struct console *console)
{
	console->out = outlet_open(STDOUT_FILENO, STDOUT_CAPACITY);
	console->err = console->out ? outlet_open(STDERR_FILENO, STDERR_CAPACITY) : NULL;
	messages = console->err;
	return console->err;
}

int console_close(struct console *console)
{
	int error = 0;

	if (console->err) {
		console_wait_for_stdout(console);
		wait_for_reader(console, console->err);
		error = console_error(console);
	}
	messages = NULL;
	outlet_close(console->out);
	outlet_close(console->err);
	fclose(console->draft);
	free(console);
	return error;
}
