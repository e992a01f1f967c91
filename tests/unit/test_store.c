#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "record/attempt.h"
#include "record/json.h"
#include "record/judge.h"
#include "store/database.h"
#include "store/follow.h"
#include "store/reader.h"
#include "store/upgrade.h"
#include "store/write/batch.h"
#include "store/write/writer.h"

#define RELEASED "tests/released/0.1.0/"
#define RELEASED_CALLBACKS 13

static char directory[32], path[64];
static _Atomic int complaints;
static struct record record, last;
static unsigned last_marks;
static int passed;

static void complain(const char *format, ...)
{
	complaints++;
}

static int make_directory(void **state)
{
	snprintf(directory, sizeof(directory), "/tmp/hooklag-store-XXXXXX");
	if (!mkdtemp(directory))
		return -1;
	snprintf(path, sizeof(path), "%s/a.db", directory);
	complaints = passed = 0;
	return 0;
}

static int remove_directory(void **state)
{
	static const char *const suffixes[] = {"", "-wal", "-shm"};
	char name[80];

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		snprintf(name, sizeof(name), "%s%s", path, suffixes[i]);
		unlink(name);
	}
	return rmdir(directory);
}

static struct store_writer *start(int64_t retain_us)
{
	struct store_writer *writer = store_writer_open(
		&(struct store_writer_options){path, "web-1", retain_us, complain});

	assert_true(store_writer_start(writer));
	return writer;
}

static void add_callback(struct store_writer *writer, int number, int64_t at)
{
	record_init(&record, RECORD_CALLBACK);
	snprintf(record.callback.id, RECORD_ID_SIZE, "c%d", number);
	record.callback.arrived_at = at;
	store_writer_add(writer, &record);
}

static void add_mark(struct store_writer *writer, int number, enum mark_name name)
{
	record_init(&record, RECORD_MARK);
	snprintf(record.mark.callback_id, RECORD_ID_SIZE, "c%d", number);
	record.mark.name = name;
	record.mark.at = 5000;
	store_writer_add(writer, &record);
}

static int64_t integer(sqlite3 *db, const char *sql)
{
	int64_t value;

	assert_true(sql_integer(db, sql, &value));
	return value;
}

static void keep(void *context, const struct record *each)
{
	last = *each;
	passed++;
}

static void keep_change(void *context, const struct record *each, unsigned marks)
{
	keep(context, each);
	last_marks = marks;
}

static void fill(const struct field_table *table, void *base)
{
	for (size_t i = 0; i < table->count; i++) {
		const struct field *field = &table->fields[i];

		if (field->kind == FIELD_TEXT)
			field_set_text(field, base, field->column, strlen(field->column));
		else if (field->kind == FIELD_WORD)
			field_set_text(field, base, field->words[1], strlen(field->words[1]));
		else if (field->kind == FIELD_TRUTH)
			field_set_truth(field, base, true);
		else
			field_set_number(field, base,
					 (field->kind == FIELD_TIME ? DAY_US : -4321) + (int64_t)i);
	}
}

static void every_field_survives_the_database(void **state)
{
	static char written[RECORD_JSON_MAX], read[RECORD_JSON_MAX];

	for (int type = 0; type < RECORD_TYPE_COUNT; type++) {
		if (type == RECORD_MARK)
			continue;
		record_init(&record, type);
		fill(&record_fields[type], &record);
		while (type == RECORD_CALLBACK && record.callback.hop_count < RECORD_HOPS_MAX)
			fill(&hop_fields, &record.callback.hops[record.callback.hop_count++]);

		struct store_writer *writer = start(0);

		store_writer_add(writer, &record);
		store_writer_close(writer);

		struct store *store = store_open((char *[]){path}, 1, complain);
		size_t length = record_to_json(&record, written);

		assert_true(store_scan(store, &(struct store_query){.types = STORE_TYPE(type)},
				       keep, NULL));
		assert_int_equal(record_to_json(&last, read), length);
		assert_memory_equal(written, read, length);
		store_close(store);
	}
	assert_int_equal(complaints, 0);
}

static void every_scan_sees_the_same_records(void **state)
{
	struct store_writer *writer = start(0);

	add_callback(writer, 1, 1000);
	store_writer_flush(writer);

	struct store *store = store_open((char *[]){path}, 1, complain);

	add_callback(writer, 2, 2000);
	store_writer_flush(writer);
	assert_true(store_scan(store, &(struct store_query){0}, keep, NULL));
	assert_int_equal(passed, 1);
	assert_int_equal(store_next_callback_at(store, 1), 1000);
	assert_int_equal(store_next_callback_at(store, 1001), NUMBER_NULL);
	store_close(store);
	store_writer_close(writer);
}

static void a_follower_gets_each_callback_and_each_later_mark_once(void **state)
{
	struct store_writer *writer = start(0);
	struct store_follower *follower = store_follow_open(path, complain);
	struct store_cursor cursor = {0};

	add_callback(writer, 1, 1000);
	add_callback(writer, 2, 2000);
	add_mark(writer, 2, MARK_HANDLED);
	store_writer_flush(writer);
	assert_int_equal(store_follow(follower, &cursor, 1, keep_change, NULL), 1);
	assert_int_equal(store_follow(follower, &cursor, 9, keep_change, NULL), 1);
	assert_int_equal(last.callback.handled_at, 5000);
	assert_int_equal(last_marks, 0);
	assert_int_equal(store_follow(follower, &cursor, 9, keep_change, NULL), 0);

	add_mark(writer, 2, MARK_HANDLED);
	add_mark(writer, 1, MARK_HANDLED);
	add_mark(writer, 1, MARK_VISIBLE);
	store_writer_flush(writer);
	assert_int_equal(store_follow(follower, &cursor, 9, keep_change, NULL), 1);
	assert_string_equal(last.callback.id, "c1");
	assert_int_equal(last_marks, 1 << MARK_HANDLED | 1 << MARK_VISIBLE);
	assert_int_equal(store_follow(follower, &cursor, 9, keep_change, NULL), 0);

	cursor.database++;
	assert_int_equal(store_follow(follower, &cursor, 9, keep_change, NULL), 2);
	store_follow_close(follower);
	store_writer_close(writer);
}

static void under_a_lock_each_record_is_stored_or_counted(void **state)
{
	const int count = 30000;
	struct store_writer *writer = start(0);
	sqlite3 *db = database_open(path, DATABASE_CHANGE, complain);
	int64_t started_at = time_now_us(CLOCK_REALTIME);

	store_writer_cover(writer, started_at, started_at + 1);
	store_writer_flush(writer);
	assert_true(sql_run(db, "BEGIN IMMEDIATE"));
	for (int i = 0; i < count; i++)
		add_callback(writer, i, 1000);
	while (!complaints)
		usleep(1000);
	assert_true(sql_run(db, "COMMIT"));
	store_writer_flush(writer);

	int64_t lost = store_writer_take_lost(writer);

	store_writer_cover(writer, started_at, time_now_us(CLOCK_REALTIME));
	store_writer_close(writer);
	assert_in_range(lost, 1, count - 1);
	assert_int_equal(integer(db, "SELECT count(*) FROM callbacks"), count - lost);
	assert_in_range(integer(db, "SELECT count(*) FROM coverage"), 2, 3);
	sql_close(db);
}

static void under_a_lock_other_requests_leave_room_for_callbacks(void **state)
{
	struct store_writer *writer = start(0);
	sqlite3 *db = database_open(path, DATABASE_CHANGE, complain);

	store_writer_flush(writer);
	assert_true(sql_run(db, "BEGIN IMMEDIATE"));
	for (int i = 0; i < 60000; i++) {
		record_init(&record, RECORD_CALLBACK);
		snprintf(record.callback.id, RECORD_ID_SIZE, "page%d", i);
		record.callback.is_callback = TRUTH_FALSE;
		snprintf(record.callback.method, sizeof(record.callback.method), "%s",
			 i < 59990 ? "GET" : "POST");
		store_writer_add(writer, &record);
	}
	/* A POST that was not read whole could yet prove to be a callback. */
	assert_int_equal(store_writer_take_lost(writer), 10);
	assert_true(store_writer_take_lost_others(writer) > 0);
	for (int i = 0; i < 500; i++)
		add_callback(writer, i, 1000);
	assert_true(sql_run(db, "COMMIT"));
	store_writer_close(writer);
	assert_int_equal(integer(db, "SELECT count(*) FROM callbacks WHERE id LIKE 'c%'"), 500);
	sql_close(db);
}

static _Atomic int checks;

static int count_check(unsigned event, void *context, void *statement, void *text)
{
	checks += strstr(sqlite3_sql(statement), "FROM pragma_quick_check") != NULL;
	return 0;
}

static int watch_checks(sqlite3 *db, char **error, const void *api)
{
	return sqlite3_trace_v2(db, SQLITE_TRACE_PROFILE, count_check, NULL);
}

static void a_file_that_only_grows_is_read_through_once(void **state)
{
	sqlite3_auto_extension((void (*)(void))watch_checks);

	struct store_writer *writer = start(0);

	for (int i = 0; i < 3000; i++) {
		add_callback(writer, i, 1000);
		if (i % 300)
			continue;
		store_writer_flush(writer);
		usleep(30000); /* a file's times move in ticks */
	}
	store_writer_close(writer);
	sqlite3_reset_auto_extension();
	assert_int_equal(checks, 1);
}

static void the_largest_numbers_survive_the_queue(void **state)
{
	static const int64_t numbers[] = {0,	      -1, 63, -64, 64, INT64_MAX, INT64_MIN + 1,
					  NUMBER_NULL};
	static struct batch batch;
	size_t offset = 0;

	record_init(&record, RECORD_LOSS);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		record.loss.events = numbers[i];
		assert_true(batch_add(&batch, &record, BATCH_SIZE));
		assert_true(batch_next(&batch, &offset, &last));
		assert_int_equal(last.loss.events, numbers[i]);
	}
}

static void retention_takes_hops_and_marks_along(void **state)
{
	int64_t now_at = time_now_us(CLOCK_REALTIME);
	struct store_writer *writer = start(0);

	add_callback(writer, 1, now_at - 2 * HOUR_US);
	add_mark(writer, 1, MARK_VISIBLE);
	add_callback(writer, 2, now_at);
	store_writer_close(writer);

	sqlite3 *db = database_open(path, DATABASE_CHANGE, complain);

	assert_true(sql_run(db, "INSERT INTO hops (callback_seq, position) VALUES (1, 1)"));
	store_writer_close(start(HOUR_US));
	assert_int_equal(integer(db, "SELECT sum(seq) FROM callbacks"), 2);
	assert_int_equal(integer(db, "SELECT count(*) FROM marks"), 0);
	assert_int_equal(integer(db, "SELECT count(*) FROM hops"), 0);
	sql_close(db);
}

/* Each column of the result, as text, with a | after it. The caller frees it. */
static char *text_of(sqlite3 *db, const char *sql)
{
	sqlite3_stmt *rows = sql_prepare(db, "%s", sql);
	sqlite3_str *text = sqlite3_str_new(NULL);

	assert_non_null(rows);
	while (sqlite3_step(rows) == SQLITE_ROW)
		for (int i = 0; i < sqlite3_column_count(rows); i++)
			sqlite3_str_appendf(text, "%s|", sqlite3_column_text(rows, i));
	assert_int_equal(sqlite3_finalize(rows), SQLITE_OK);
	return sqlite3_str_finish(text);
}

static void assert_text(char *found, const char *expected)
{
	assert_string_equal(found, expected);
	sqlite3_free(found);
}

/* Every acked, outcome and status, with each of the three ways in which an end can be known. */
static bool make_case(int number, struct callback *callback)
{
	static const int64_t statuses[] = {NUMBER_NULL, 100, 199, 200, 299, 300, 404, 500};

	snprintf(callback->event_id, sizeof(callback->event_id), "%d", number);
	callback->acked = number % TRUTH_COUNT;
	number /= TRUTH_COUNT;
	callback->outcome = number % OUTCOME_COUNT;
	number /= OUTCOME_COUNT;
	callback->status = statuses[number % ARRAY_SIZE(statuses)];
	number /= ARRAY_SIZE(statuses);
	callback->arrived_at = 20000 * DAY_US - 400;
	callback->handled_at = callback->arrived_at + 1;
	callback->replied_at = number < 1 ? callback->arrived_at + SECOND_US : NUMBER_NULL;
	callback->total_us = number < 2 ? 1001 : NUMBER_NULL;
	return number < 3;
}

static const char *time_text(char out[TIMESTAMP_SIZE], int64_t at)
{
	return at == NUMBER_NULL ? "" : timestamp_format(out, at, NULL);
}

static void the_events_view_judges_as_the_commands_do(void **state)
{
	struct store_writer *writer = start(0);
	sqlite3_str *expected = sqlite3_str_new(NULL);
	char acked[TIMESTAMP_SIZE], handled[TIMESTAMP_SIZE];
	struct callback *callback = &record.callback;

	record_init(&record, RECORD_CALLBACK);
	for (int number = 0; make_case(number, callback); number++) {
		store_writer_add(writer, &record);
		sqlite3_str_appendf(
			expected, "%d|%s|%s|", number, time_text(acked, attempt_acked_at(callback)),
			time_text(handled,
				  judge_is_acked(callback) ? callback->handled_at : NUMBER_NULL));
	}
	store_writer_close(writer);

	sqlite3 *db = database_open(path, DATABASE_READ, complain);

	assert_text(text_of(db, "SELECT event_id, acked_at, handled_at FROM events"
				" ORDER BY event_id + 0"),
		    sqlite3_str_value(expected));
	sqlite3_free(sqlite3_str_finish(expected));
	sql_close(db);
}

/* Puts the database of 0.1.0 at `path`, and changes it with `sql`. */
static void copy_released(const char *sql)
{
	sqlite3 *from, *to;

	sqlite3_open_v2("file:" RELEASED "records.db?immutable=1", &from,
			SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL);
	sqlite3_open(path, &to);
	assert_true(sql_run(to, "PRAGMA synchronous = OFF"));

	sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");

	assert_int_equal(sqlite3_backup_step(backup, -1), SQLITE_DONE);
	sqlite3_backup_finish(backup);
	assert_true(sql_run(to, "%s", sql));
	sql_close(from);
	sql_close(to);
}

/* As if columns, a table, an index and a trigger had been added since. */
static const char make_older[] =
	"ALTER TABLE callbacks DROP COLUMN held_by; ALTER TABLE hops DROP COLUMN pid;"
	"ALTER TABLE losses DROP COLUMN [where]; DROP TABLE unseen; DROP INDEX callbacks_by_event;"
	"DROP TRIGGER callback_deleted";

static void append_json(void *context, const struct record *each)
{
	static char line[RECORD_JSON_MAX];

	sqlite3_str_append(context, line, (int)record_to_json(each, line));
	passed++;
}

static char *records_as_json(char *file, enum record_type type)
{
	struct store *store = store_open(&file, 1, complain);
	sqlite3_str *text = sqlite3_str_new(NULL);

	assert_true(store_scan(store, &(struct store_query){.types = STORE_TYPE(type)}, append_json,
			       text));
	store_close(store);
	return sqlite3_str_finish(text);
}

static void both_released_files_hold_the_same_records_before_and_after_an_upgrade(void **state)
{
	static const enum record_type types[] = {RECORD_CALLBACK, RECORD_CONNECTION,
						 RECORD_CLOCK,	  RECORD_LOSS,
						 RECORD_UNSEEN,	  RECORD_SUMMARY};

	copy_released("");
	for (int upgraded = 0; upgraded < 2; upgraded++) {
		for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
			char *expected = records_as_json(RELEASED "records.jsonl", types[i]);

			assert_text(records_as_json(path, types[i]), expected);
			sqlite3_free(expected);
		}
		sql_close(database_open(path, DATABASE_CHANGE, complain));
	}
	assert_int_equal(passed, 4 * (RELEASED_CALLBACKS + 6));
	assert_int_equal(complaints, 0);
}

/* Every column with its type, and the text of every index, trigger and view. */
static char *shape_of_file(void)
{
	sqlite3 *db = database_open(path, DATABASE_READ, complain);
	char *shape = text_of(db, "SELECT m.name, c.name, c.type, iif(m.type = 'table', '', m.sql)"
				  " FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c"
				  " ORDER BY 1, 2");

	sql_close(db);
	return shape;
}

static char *shape_of_new_file(void)
{
	sql_close(database_open(path, DATABASE_CREATE, complain));
	return shape_of_file();
}

static int statements_to_live;

static int count_statement(unsigned event, void *context, void *statement, void *sql)
{
	if (!statements_to_live--)
		raise(SIGKILL);
	return 0;
}

static int plant_killer(sqlite3 *db, char **error, const void *api)
{
	/* With so small a cache, the unfinished transaction reaches the WAL file. */
	sql_run(db, "PRAGMA cache_size = 1");
	return sqlite3_trace_v2(db, SQLITE_TRACE_STMT, count_statement, NULL);
}

/* Opens the database as a trace does, in a process that dies before that many statements. */
static bool opens_within(int statements)
{
	int status;

	if (!fork()) {
		statements_to_live = statements;
		sqlite3_auto_extension((void (*)(void))plant_killer);
		_exit(!database_open(path, DATABASE_CREATE, complain));
	}
	wait(&status);
	assert_true(status == 0 || status == SIGKILL);
	return status == 0;
}

static void an_upgrade_killed_at_any_statement_is_all_or_nothing(void **state)
{
	char *new_shape = shape_of_new_file();
	int untouched = 0;

	copy_released(make_older);

	char *old_shape = shape_of_file(), *callbacks = records_as_json(path, RECORD_CALLBACK);

	assert_string_not_equal(old_shape, new_shape);
	for (int statements = 0; !opens_within(statements); statements++) {
		char *shape = shape_of_file();

		untouched += !strcmp(shape, old_shape);
		assert_text(shape, strcmp(shape, old_shape) ? new_shape : old_shape);
		assert_text(records_as_json(path, RECORD_CALLBACK), callbacks);
	}
	assert_true(untouched > 20);
	assert_text(shape_of_file(), new_shape);
	assert_text(records_as_json(path, RECORD_CALLBACK), callbacks);

	sqlite3 *db = database_open(path, DATABASE_READ, complain);

	assert_text(text_of(db, "PRAGMA integrity_check"), "ok|");
	sql_close(db);
	sqlite3_free(new_shape);
	sqlite3_free(old_shape);
	sqlite3_free(callbacks);
}

static int upgrade_first(void *context, int tries)
{
	if (!tries) {
		assert_true(sql_run(context, "COMMIT"));
		assert_true(upgrade_file(context));
	}
	return !tries;
}

static void a_writer_that_waited_for_another_does_not_repeat_its_upgrade(void **state)
{
	char *new_shape = shape_of_new_file();
	sqlite3 *first, *second;

	copy_released(make_older);
	sqlite3_open(path, &first);
	sqlite3_open(path, &second);
	assert_true(sql_run(first, "BEGIN IMMEDIATE"));
	sqlite3_busy_handler(second, upgrade_first, first);
	assert_true(upgrade_file(second));
	assert_int_equal(sqlite3_get_autocommit(first), true);
	assert_text(shape_of_file(), new_shape);

	/* A file that needs nothing is opened without the lock. */
	assert_true(sql_run(first, "BEGIN IMMEDIATE"));
	sqlite3_busy_handler(second, NULL, NULL);
	assert_true(upgrade_file(second));
	sql_close(first);
	sql_close(second);
	sqlite3_free(new_shape);
}

static void readers_go_on_through_an_upgrade(void **state)
{
	copy_released("ALTER TABLE callbacks DROP COLUMN held_by; DROP TABLE hops");

	struct store *store = store_open((char *[]){path}, 1, complain);
	struct store_follower *follower = store_follow_open(path, complain);
	struct store_cursor cursor = {0};

	assert_int_equal(store_follow(follower, &cursor, 99, keep_change, NULL),
			 RELEASED_CALLBACKS);
	assert_int_equal(last.callback.hop_count, 0);

	struct store_writer *writer = start(0);

	record_init(&record, RECORD_CALLBACK);
	fill(&record_fields[RECORD_CALLBACK], &record);
	fill(&hop_fields, &record.callback.hops[record.callback.hop_count++]);
	store_writer_add(writer, &record);
	store_writer_flush(writer);
	assert_int_equal(store_follow(follower, &cursor, 99, keep_change, NULL), 1);
	assert_string_equal(last.callback.held_by, "held_by");
	assert_int_equal(last.callback.hop_count, 1);

	passed = 0;
	assert_true(store_scan(store, &(struct store_query){.types = STORE_TYPE(RECORD_CALLBACK)},
			       keep, NULL));
	assert_int_equal(passed, RELEASED_CALLBACKS);
	assert_int_equal(complaints, 0);
	store_close(store);
	store_follow_close(follower);
	store_writer_close(writer);
}

static void an_older_file_is_still_read_by_its_indexes(void **state)
{
	copy_released("ALTER TABLE callbacks DROP COLUMN held_by");

	sqlite3 *db = database_open(path, DATABASE_READ, complain);

	assert_true(upgrade_begin_reading(db));

	char *plan = text_of(db, "EXPLAIN QUERY PLAN"
				 " SELECT * FROM callbacks WHERE event_id = 'evt_late'");

	assert_non_null(strstr(plan, "USING INDEX callbacks_by_event"));
	sqlite3_free(plan);
	sql_close(db);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_directory, remove_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_field_survives_the_database),
		TEST(every_scan_sees_the_same_records),
		TEST(a_follower_gets_each_callback_and_each_later_mark_once),
		TEST(under_a_lock_each_record_is_stored_or_counted),
		TEST(under_a_lock_other_requests_leave_room_for_callbacks),
		TEST(a_file_that_only_grows_is_read_through_once),
		TEST(the_largest_numbers_survive_the_queue),
		TEST(retention_takes_hops_and_marks_along),
		TEST(the_events_view_judges_as_the_commands_do),
		TEST(both_released_files_hold_the_same_records_before_and_after_an_upgrade),
		TEST(an_upgrade_killed_at_any_statement_is_all_or_nothing),
		TEST(a_writer_that_waited_for_another_does_not_repeat_its_upgrade),
		TEST(readers_go_on_through_an_upgrade),
		TEST(an_older_file_is_still_read_by_its_indexes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
