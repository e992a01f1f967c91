#include "export/export.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/complaint.h"
#include "base/memory.h"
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

static bool flush_batch(struct export *export)
{
	if (export->batched && !export->failed) {
		export->failed = !deliver(export);
		export->sent += export->failed ? 0 : export->batched;
		export->batched = 0;
		rewind(export->batch);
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
		say("exported %llu callbacks%s", (unsigned long long)export->sent,
		    done ? "" : " before that");
	if (export->rejected_spans)
		say("the receiver rejected %llu spans in all; see its log",
		    (unsigned long long)export->rejected_spans);
	courier_close(export->courier);
	if (export->json)
		json_close(export->json);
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

/* The cursor is saved only once the far end has the batch, so a crash can repeat but not lose. */
static bool catch_up(struct export *export, struct store_follower *follower,
		     struct store_follow_sorting *sorting, const struct cursor_file *file,
		     struct store_cursor *cursor)
{
	const struct export_options *options = export->options;

	store_follow_sort(follower, sorting);
	while (!*options->courier.stop) {
		int count = store_follow(follower, cursor, options->format->batch_callbacks,
					 add_change, export);

		if (count <= 0)
			return !count;
		if (!flush_batch(export) || !cursor_file_save(file, cursor))
			return false;
	}
	return true;
}

bool export_from_cursor(const struct export_options *options, const char *database_path,
			const struct store_selection *selection)
{
	complaint *complain = options->courier.complain;
	struct store_follower *follower = store_follow_open(database_path, complain);
	struct cursor_file file = {.path = options->cursor_path, .complain = complain};
	struct export export = {.options = options};
	struct store_cursor cursor;

	if (!follower || !cursor_file_open(&file, &cursor)) {
		store_follow_close(follower);
		return false;
	}

	struct store_follow_sorting sorting = {.selector = selector_new(selection)};
	bool done = begin(&export) && catch_up(&export, follower, &sorting, &file, &cursor);

	if (done)
		selector_warn(sorting.selector, complain);
	while (done && options->follow && !*options->courier.stop) {
		/* The file may be replaced, or gain a writer that needs locks: reopen it. */
		store_follow_close(follower);
		courier_pause(options->courier.stop, POLL_US);
		follower = store_follow_open(database_path, complain);
		done = follower && catch_up(&export, follower, &sorting, &file, &cursor);
	}
	done |= *options->courier.stop;
	end(&export, done);
	selector_free(sorting.selector);
	cursor_file_close(&file);
	store_follow_close(follower);
	return done;
}
