#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/time.h"
#include "record/json.h"
#include "store/database.h"
#include "store/follow.h"
#include "store/writer.h"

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
		else if (field->kind == FIELD_WORD || field->kind == FIELD_TRUTH)
			field_set_number(field, base, 1);
		else
			field_set_number(field, base,
					 (field->kind == FIELD_TIME ? DAY_US : -4321) + (int64_t)i);
	}
}

/* This is what fails when a field is added without a migration. */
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

	store_writer_flush(writer);
	assert_true(sql_run(db, "BEGIN IMMEDIATE"));
	for (int i = 0; i < count; i++)
		add_callback(writer, i, 1000);
	while (!complaints)
		usleep(1000);
	assert_true(sql_run(db, "COMMIT"));
	store_writer_flush(writer);

	int64_t lost = store_writer_take_lost(writer);

	store_writer_close(writer);
	assert_in_range(lost, 1, count - 1);
	assert_int_equal(integer(db, "SELECT count(*) FROM callbacks"), count - lost);
	assert_in_range(integer(db, "SELECT count(*) FROM coverage"), 2, 3);
	sql_close(db);
}

static void retention_takes_hops_and_marks_along(void **state)
{
	int64_t now_at = time(NULL) * SECOND_US;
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

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_directory, remove_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_field_survives_the_database),
		TEST(every_scan_sees_the_same_records),
		TEST(a_follower_gets_each_callback_and_each_later_mark_once),
		TEST(under_a_lock_each_record_is_stored_or_counted),
		TEST(retention_takes_hops_and_marks_along),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
