#include "collector/console.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "collector/outlet.h"
#include "record/json.h"
#include "view/terminal/diagnose.h"
#include "view/terminal/notices.h"
#include "view/terminal/table.h"

#define STDOUT_CAPACITY (4 * 1024 * 1024)
#define STDERR_CAPACITY (128 * 1024)
#define TEXT_SIZE (96 * 1024) /* holds a record, or a summary with every finding */
#define PATIENCE_MS 5000
#define LAST_PATIENCE_MS 1000 /* for stderr, which may be the pipe that was given up */
#define WAIT_STEP_MS 100
#define LOSS_PLACES_MAX 8

struct console {
	bool json, quiet;
	struct outlet *out, *err;
	struct table table;
	const struct palette *summary_palette;
	FILE *scratch; /* writes into `text` */
	int64_t lost;
	struct record held_losses[LOSS_PLACES_MAX]; /* one for each `where` */
	size_t held_count;
	unsigned unseen_told;		       /* a bit for each reason */
	void (*before_waiting)(void *context); /* set once it lingers */
	void *context;
	bool abandoned;
	sigset_t stop_signals;
	char text[TEXT_SIZE];
};

/* The modules that warn take a function with no context. */
static struct outlet *_Atomic messages;

void console_warn(const char *format, ...)
{
	struct outlet *outlet = messages;
	char message[1024], line[sizeof(message) + 16];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments); // NOLINT(clang-analyzer-valist.*)
	va_end(arguments);
	if (!outlet) {
		cli_warn("%s", TEXT_SAFE(message));
		return;
	}
	outlet_add(outlet, line, snprintf(line, sizeof(line), "hooklag: %s\n", TEXT_SAFE(message)));
	outlet_flush(outlet);
}

bool console_is_told_to_stop(const struct console *console)
{
	sigset_t pending;

	sigpending(&pending);
	sigandset(&pending, &pending, &console->stop_signals);
	return !sigisemptyset(&pending);
}

/* Returns false if the reader was given up. */
static bool wait_for_reader(struct console *console, struct outlet *outlet)
{
	uint64_t written = outlet_written(outlet);

	for (int idle_ms = 0; !outlet_wait(outlet, WAIT_STEP_MS); idle_ms += WAIT_STEP_MS) {
		if (written != outlet_written(outlet) || !console_is_told_to_stop(console))
			idle_ms = 0;
		if (idle_ms >= (console->abandoned ? LAST_PATIENCE_MS : PATIENCE_MS))
			return false;
		written = outlet_written(outlet);
	}
	return true;
}

static void wait_for_stdout(struct console *console)
{
	if (console->abandoned || wait_for_reader(console, console->out))
		return;
	console->abandoned = true;
	console_warn("nothing has read stdout for 5 s, so its last records are dropped");
}

static bool put(struct console *console, size_t length)
{
	if (outlet_add(console->out, console->text, length))
		return true;
	if (!console->before_waiting)
		return false;
	console->before_waiting(console->context);
	wait_for_stdout(console);
	return outlet_add(console->out, console->text, length);
}

/* Returns the length of what was printed to the scratch stream, and empties it. */
static size_t take_scratch(struct console *console)
{
	fflush(console->scratch);

	long length = ftell(console->scratch);

	rewind(console->scratch);
	return length < 0 ? 0 : length;
}

static bool put_record(struct console *console, const struct record *record)
{
	if (console->json)
		return put(console, record_to_json(record, console->text));
	table_print(&console->table, console->scratch, record);
	return put(console, take_scratch(console));
}

static void hold_loss(struct console *console, const struct record *record)
{
	size_t i = 0;

	while (i < console->held_count &&
	       strcmp(console->held_losses[i].loss.where, record->loss.where) != 0)
		i++;
	if (i < console->held_count)
		console->held_losses[i].loss.events += record->loss.events;
	else if (i < LOSS_PLACES_MAX)
		console->held_losses[console->held_count++] = *record;
}

/* Where no table shows it, a person must still learn that silence is not an idle port. */
static void tell_unseen(struct console *console, const struct record *record)
{
	unsigned bit = 1U << record->unseen.reason;
	char notice[NOTICE_SIZE];

	if (!(console->unseen_told & bit) && notice_format(notice, record))
		console_warn("%s; hooklag doctor says more", notice);
	console->unseen_told |= bit;
}

void console_add(struct console *console, const struct record *record)
{
	if (record->type == RECORD_UNSEEN && (console->json || console->quiet))
		tell_unseen(console, record);
	if (console->quiet || put_record(console, record))
		return;
	if (record->type == RECORD_LOSS)
		hold_loss(console, record);
	else
		console->lost++;
}

void console_flush(struct console *console)
{
	while (console->held_count &&
	       put_record(console, &console->held_losses[console->held_count - 1]))
		console->held_count--;
	outlet_flush(console->out);
}

void console_print_header(struct console *console)
{
	if (console->json || console->quiet)
		return;
	/* On a terminal, the line that announces the trace belongs above the header. */
	outlet_wait(console->err, WAIT_STEP_MS);
	table_print_header(&console->table, console->scratch);
	put(console, take_scratch(console));
}

int64_t console_take_lost(struct console *console)
{
	int64_t lost = console->lost;

	console->lost = 0;
	/* After a failed write, that one warning says it all. */
	return console_error(console) ? 0 : lost;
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

void console_print_summary(struct console *console, const struct tally *tally,
			   const struct record *summary, int64_t elapsed_us,
			   const struct verdict *verdict)
{
	console_flush(console);
	wait_for_stdout(console);
	tally_print(console->scratch, tally, &summary->summary, elapsed_us,
		    console->summary_palette);
	verdict_print(console->scratch, verdict);
	if (!console->json) {
		put(console, take_scratch(console));
		return;
	}

	size_t length = take_scratch(console);

	if (!console_error(console))
		outlet_add(console->err, console->text, length);
	/* The record comes last even where both streams lead to one file. */
	wait_for_reader(console, console->err);
	put_record(console, summary);
}

struct console *console_open(bool json, bool quiet, const struct zone *zone,
			     const sigset_t *stop_signals)
{
	struct console *console = calloc(1, sizeof(*console));

	if (!console)
		return NULL;
	console->json = json;
	console->quiet = quiet;
	console->stop_signals = *stop_signals;
	console->table = (struct table){.palette = text_palette(stdout),
					.zone = zone,
					.repeats_header = isatty(STDOUT_FILENO)};
	console->summary_palette = text_palette(json ? stderr : stdout);
	console->scratch = fmemopen(console->text, sizeof(console->text), "w");
	console->out = outlet_open(STDOUT_FILENO, STDOUT_CAPACITY);
	console->err = outlet_open(STDERR_FILENO, STDERR_CAPACITY);
	if (!console->scratch || !console->out || !console->err) {
		console_close(console);
		return NULL;
	}
	messages = console->err;
	return console;
}

int console_close(struct console *console)
{
	int error = 0;

	if (!console)
		return 0;
	if (console->out && console->err) {
		wait_for_stdout(console);
		wait_for_reader(console, console->err);
		error = console_error(console);
	}
	messages = NULL;
	outlet_close(console->out);
	outlet_close(console->err);
	if (console->scratch)
		fclose(console->scratch);
	free(console);
	return error;
}
