#include "export/export.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/complaint.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/time.h"
#include "export/cursor_file.h"
#include "record/json.h"

/* ClickHouse makes a part of each insert, and asks for no more than one a second. */
#define POLL_US SECOND_US

static bool print_csv_header(struct export *export)
{
	struct stat output;

	csv_lay_out(&export->columns);
	/* A resumed export that appends to its file has written the header before. */
	if (!export->options->cursor_path || fstat(fileno(stdout), &output) ||
	    !S_ISREG(output.st_mode) || !output.st_size)
		csv_print_header(stdout, &export->columns);
	return !fflush(stdout);
}

static void add_csv_row(struct export *export, const struct record *record, unsigned marks)
{
	(void)marks;
	csv_print_record(export->batch, &export->columns, record);
}

const struct export_format export_csv = {
	.name = "csv", .batch_callbacks = 1000, .prepare = print_csv_header, .add = add_csv_row};

static void add_json_line(struct export *export, const struct record *record, unsigned marks)
{
	char line[RECORD_JSON_MAX];

	(void)marks;
	fwrite(line, record_to_json(record, line), 1, export->batch);
}

const struct export_format export_json = {
	.name = "json", .batch_callbacks = 1000, .add = add_json_line};

static bool deliver(struct export *export)
{
	const struct export_format *format = export->options->format;

	if (format->end_batch)
		format->end_batch(export);
	if (fflush(export->batch) || ferror(export->batch))
		memory_exhausted();
	if (!format->protocol)
		return fwrite(export->text, export->length, 1, stdout) == 1 && !fflush(stdout);

	const char *answer = courier_post(export->courier, export->text, export->length);

	if (answer && format->read_answer)
		format->read_answer(export, answer);
	return answer;
}

static void clear_batch(struct export *export)
{
	if (export->json)
		json_close(export->json);
	export->json = NULL;
	export->batched = 0;
	rewind(export->batch);
}

static bool flush_batch(struct export *export)
{
	if (export->batched && !export->failed) {
		export->failed = !deliver(export);
		export->sent += export->failed ? 0 : export->batched;
		clear_batch(export);
	}
	return !export->failed;
}

static void add_change(void *context, const struct record *record, unsigned marks)
{
	struct export *export = context;
	const struct export_format *format = export->options->format;

	if (export->options->callbacks_only && record->callback.is_callback != TRUTH_TRUE)
		return;
	if (!export->batched && format->begin_batch)
		format->begin_batch(export);
	format->add(export, record, marks);
	export->batched++;
}

static void add_record(void *context, const struct record *record)
{
	struct export *export = context;

	if (export->failed)
		return;
	add_change(export, record, 0);
	if (export->batched == export->options->format->batch_callbacks)
		flush_batch(export);
}

static bool begin(struct export *export)
{
	const struct export_options *options = export->options;

	export->batch = memory_checked(open_memstream(&export->text, &export->length));
	if (options->format->protocol) {
		export->courier = courier_open(&options->courier, options->format->protocol);
		if (!export->courier)
			return false;
	}
	return !options->format->prepare || options->format->prepare(export);
}

static void end(struct export *export, bool done)
{
	complaint *say = export->options->courier.complain;

	if (export->courier && (done || export->sent))
		say("exported %s%s", TEXT_COUNT(export->sent, "callback"),
		    done ? "" : " before that");
	if (export->rejected_spans)
		say("the receiver rejected %s in all; see its log",
		    TEXT_COUNT(export->rejected_spans, "span"));
	courier_close(export->courier);
	clear_batch(export);
	fclose(export->batch);
	free(export->text);
}

bool export_store(const struct export_options *options, struct store *store,
		  const struct store_query *query)
{
	struct export export = {.options = options};
	bool done = begin(&export) && store_scan(store, query, add_record, &export) &&
		    flush_batch(&export);

	end(&export, done);
	return done;
}

struct following {
	const char *path;
	struct store_follow_sorting sorting;
	struct cursor_file file;
	struct store_cursor cursor;
	int64_t unreadable_since_mono_us; /* 0 while the database can be read */
};

static void keep_quiet(const char *format, ...)
{
	(void)format;
}

/*
 * Returns as store_follow does. The database is open only for this long: it may be replaced while
 * a server is down, and a connection that was left open would tie the old WAL to the new file.
 */
static int read_batch(struct export *export, struct following *following,
		      struct store_cursor *cursor)
{
	complaint *complain = export->options->courier.complain;
	struct store_follower *follower = store_follow_open(
		following->path, following->unreadable_since_mono_us ? keep_quiet : complain);

	if (!follower)
		return -1;
	store_follow_sort(follower, &following->sorting);

	int count = store_follow(follower, cursor, export->options->format->batch_callbacks,
				 add_change, export);

	if (count < 0)
		clear_batch(export);
	else if (store_follow_went_back(follower))
		complain(cursor->database == following->cursor.database
				 ? "%s was restored; what is new in it is sent, and a few older "
				   "callbacks may come again"
				 : "%s is a new database, and is sent from its start",
			 following->path);
	else if (following->unreadable_since_mono_us)
		complain("reading %s again", following->path);
	store_follow_close(follower);
	if (count >= 0)
		following->unreadable_since_mono_us = 0;
	return count;
}

/* The cursor is saved only once the far end has the batch, so a crash can repeat but not lose. */
static bool catch_up(struct export *export, struct following *following)
{
	for (int count = 1; count && !*export->options->courier.stop;) {
		struct store_cursor cursor = following->cursor;

		count = read_batch(export, following, &cursor);
		if (count < 0 || !flush_batch(export))
			return false;
		if (memcmp(&cursor, &following->cursor, sizeof(cursor)) != 0)
			export->failed = !cursor_file_save(&following->file, &cursor);
		if (export->failed)
			return false;
		following->cursor = cursor;
	}
	return true;
}

/* A database is missing or damaged for a while as it is restored, or until a trace begins anew. */
static bool wait_for_database(const struct courier_options *options, struct following *following)
{
	int64_t now_mono_us = time_now_us(CLOCK_MONOTONIC);

	if (!following->unreadable_since_mono_us) {
		following->unreadable_since_mono_us = now_mono_us;
		options->complain("waiting until %s can be read", following->path);
	}
	if (now_mono_us - following->unreadable_since_mono_us < options->patience_us)
		return true;
	options->complain("%s still cannot be read; mend it, or wait longer with --retry-for",
			  following->path);
	return false;
}

static bool take_turn(struct export *export, struct following *following)
{
	return catch_up(export, following) ||
	       (export->options->follow && !export->failed &&
		wait_for_database(&export->options->courier, following));
}

bool export_from_cursor(const struct export_options *options, const char *database_path,
			const struct store_selection *selection)
{
	const struct courier_options *courier = &options->courier;
	struct following following = {
		.path = database_path,
		.file = {.path = options->cursor_path, .complain = courier->complain}};
	struct export export = {.options = options};
	/* A mistyped name is refused before a cursor file is made for it. */
	struct store_follower *follower = store_follow_open(database_path, courier->complain);
	bool done = follower && cursor_file_open(&following.file, &following.cursor);

	store_follow_close(follower);
	if (!done)
		return false;
	following.sorting.selector = selector_new(selection);
	done = begin(&export) && take_turn(&export, &following);
	if (done)
		selector_warn(following.sorting.selector, courier->complain);
	while (done && options->follow && !*courier->stop) {
		courier_pause(courier->stop, POLL_US);
		done = take_turn(&export, &following);
	}
	done |= *courier->stop;
	end(&export, done);
	selector_free(following.sorting.selector);
	cursor_file_close(&following.file);
	return done;
}
