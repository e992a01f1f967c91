/* `top` from records to the screen, with an array of cells in place of a terminal. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/utf8.h"
#include "top/board.h"
#include "top/feed.h"
#include "view/screen/screen.h"

#define ROWS_MAX 60
#define START_AT (INT64_C(1772357400) * SECOND_US)
#define START_MONO_US (1000 * SECOND_US)
#define HOSTILE "\033[2J\1\t\n\xe2\x80\xae\xe6\x94\xaf\xe4\xbb\x98\xe0\xb8\xb1\xf0\x9f\x98\x80"

static struct world {
	struct board *board;
	int64_t elapsed_us;
	struct open_callback open[OPEN_LISTED_MAX];
	size_t open_count;
	struct verdict verdict;
	struct frame frames[2], *frame;
	struct screen screen;
	struct canvas canvas;
	char cells[ROWS_MAX][CANVAS_COLUMNS_MAX][5];
	char text[ROWS_MAX * (4 * CANVAS_COLUMNS_MAX + 1) + 1];
} * world;

/* It also checks what a canvas promises its terminal. */
static void put(void *context, int row, int column, enum style style, const char *text)
{
	(void)context, (void)style;
	assert_in_range(row, 0, world->canvas.rows - 1);
	assert_in_range(column, 0, world->canvas.columns - text_width(text));
	assert_string_equal(text, text_safe((char[4096]){0}, 4096, text));
	while (*text) {
		char character[5] = "";
		size_t size = utf8_decode(text, strlen(text), &(uint32_t){0});

		assert_true(size == 1 || world->canvas.is_unicode);
		memcpy(character, text, size);
		text += size;
		for (int width = text_width(character); width--; *character = '\0')
			memcpy(world->cells[row][column++], character, sizeof(character));
	}
}

static const char *draw(int columns, int rows)
{
	char *end = world->text;

	world->canvas.columns = columns;
	world->canvas.rows = rows;
	for (int i = 0; i < rows * columns; i++)
		strcpy(world->cells[i / columns][i % columns], " ");
	screen_draw(&world->screen, &world->canvas, 0);
	/* Runs of spaces become one, so that a test need not know the columns' widths. */
	for (int row = 0; row < rows; row++, end = stpcpy(end, "\n"))
		for (int column = 0; column < columns; column++)
			if (*world->cells[row][column] != ' ' || !column || end[-1] != ' ')
				end = stpcpy(end, world->cells[row][column]);
	return world->text;
}

static void assert_shown(const char *part)
{
	if (!strstr(draw(80, 24), part))
		fail_msg("no '%s' in\n%s", part, world->text);
}

static int set_up(void **state)
{
	(void)state;
	world = calloc(1, sizeof(*world));
	world->board = board_new(0, START_MONO_US);
	world->canvas.put = put;
	world->verdict.finding_count = 1;
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	board_free(world->board);
	free(world);
	return 0;
}

static struct record callback(int serial, const char *provider, const char *path, int64_t ms)
{
	struct record record;
	struct callback *c = &record.callback;

	record_init(&record, RECORD_CALLBACK);
	snprintf(c->id, sizeof(c->id), "id%d", serial);
	snprintf(c->event_id, sizeof(c->event_id), "evt_%d", serial);
	snprintf(c->provider, sizeof(c->provider), "%s", provider);
	snprintf(c->path, sizeof(c->path), "%s", path);
	strcpy(c->method, "POST");
	c->total_us = c->segment_us[SEGMENT_HANDLER] = ms * MS_US;
	c->arrived_at = START_AT + world->elapsed_us - c->total_us + serial;
	c->outcome = OUTCOME_ANSWERED;
	c->status = 200;
	return record;
}

static void call(struct callback *c, const char *peer, int64_t ms)
{
	snprintf(c->downstream_peer, sizeof(c->downstream_peer), "%s", peer);
	strcpy(c->downstream_process, "postgres");
	c->downstream_service = SERVICE_POSTGRESQL;
	c->downstream_us = ms * MS_US;
}

static void add(struct record record)
{
	board_follow(world->board, screen_selected_id(&world->screen));
	board_add(world->board, &record, START_MONO_US + world->elapsed_us);
}

static struct open_callback *hang(struct record record)
{
	struct open_callback *open = &world->open[world->open_count++];

	record.callback.outcome = OUTCOME_UNFINISHED;
	record.callback.status = NUMBER_NULL;
	*open = (struct open_callback){
		.record = record, .stage = SEGMENT_HANDLER, .stage_us = record.callback.total_us};
	return open;
}

/* The last frame is spoilt, as the collector may fill it again. */
static const struct frame *look(int64_t after_s)
{
	struct frame *last = world->frame;

	world->elapsed_us += after_s * SECOND_US;
	world->frame = &world->frames[last == world->frames];
	memset(world->frame, 0, sizeof(*world->frame));
	board_fill(world->board,
		   &(struct open_callbacks){.at = START_AT + world->elapsed_us,
					    .count = (int64_t)world->open_count,
					    .list = world->open,
					    .listed = world->open_count},
		   &(struct running_verdict){&world->verdict, "", START_AT, START_AT},
		   START_MONO_US + world->elapsed_us, world->frame);
	if (last)
		memset(last, 0xff, sizeof(*last));
	screen_take_frame(&world->screen, world->frame);
	return world->frame;
}

static void a_path_has_the_figures_of_the_last_minute(void **state)
{
	(void)state;
	for (int i = 0; i < 20; i++) {
		struct record record = callback(i, "stripe", "/pay", 40);

		record.callback.segment_us[SEGMENT_TLS] = 10 * MS_US;
		record.callback.segment_us[SEGMENT_APP_WAIT] = 50 * MS_US;
		record.callback.total_us = 100 * MS_US;
		record.callback.status = i < 3 ? 500 : 200;
		add(record);
	}
	look(10);
	assert_non_null(strstr(draw(120, 24), " stripe /pay 2.0/s 20 3 0 100ms 100ms "
					      "...ooooooooooooooo############ app_wait 50%"));
	assert_shown("Last 10s");
	look(49);
	assert_shown("/pay 0.34/s 3 0 100ms");
	look(1);
	assert_shown("/pay 0/s 0 0 - - none for 1m00s");
	add(callback(20, "stripe", "/pay", 7));
	look(0);
	assert_shown("/pay 0.02/s 0 0 7.00ms 7.00ms ###");
}

static void open_callbacks_count_in_their_path_and_their_peer(void **state)
{
	struct record quick = callback(0, "stripe", "/pay", 10);

	(void)state;
	call(&quick.callback, "10.0.0.7:5432", 4);
	add(quick);
	for (int i = 1; i < 9; i++) {
		struct record other = callback(i, "adyen", "/busier", 90);

		call(&other.callback, "10.0.0.8:5432", 80);
		add(other);
	}
	for (int i = 0; i < 3; i++) {
		struct open_callback *open = hang(callback(10 + i, "stripe", "/pay", 7000));

		call(&open->record.callback, "10.0.0.7:5432", 6900);
		open->now = (struct open_holdup){6900 * MS_US, HOLDUP_DOWNSTREAM, EVIDENCE_CERTAIN,
						 i == 2};
	}
	world->open[0].unlisted = 200;
	look(10);
	assert_shown("GOES \n stripe /pay 0.10/s 0 203 10.0ms 7.00s ####");
	assert_shown("MAX BEHIND \n PostgreSQL (postgres) at 10.0.0.7:5432 2 1 4.00ms 6.90s 1");
	assert_shown("at 10.0.0.7:5432 \n");
	assert_shown("behind others that wait for 10.0.0.7:5432 (inferred)");

	/* The handlers' senders have left, and a minute later only their queue is open. */
	world->open[0] = world->open[1] = world->open[2];
	look(70);
	assert_shown("MAX BEHIND \n PostgreSQL (postgres) at 10.0.0.7:5432 0 0 - - 3");
}

static void a_flood_of_paths_is_summed_and_keeps_no_provider_out(void **state)
{
	int64_t count = 0;
	char path[32];

	(void)state;
	for (int i = 0; i < 1000; i++) {
		snprintf(path, sizeof(path), "/scan/%d", i);
		add(callback(i, "", path, 1));
	}
	add(callback(1000, "stripe", "/pay", 1));
	add(callback(1001, "stripe", "/pay", 1));

	const struct ledger_rows *paths = &look(1)->paths;

	assert_int_equal(paths->count, LEDGER_ROWS_MAX);
	assert_string_equal(paths->rows[0].name, "/pay");
	for (size_t i = 0; i < paths->count; i++)
		count += paths->rows[i].ended.count;
	assert_int_equal(count, 1002);
	look(61);
	add(callback(1002, "", "/later", 1));
	assert_string_equal(look(0)->paths.rows[0].name, "/later");
}

static void the_selection_stays_on_its_callback(void **state)
{
	(void)state;
	for (int i = 0; i < 40; i++)
		hang(callback(i, "stripe", "/pay", 100));
	look(1);
	for (int i = 0; i < 31; i++)
		screen_obey(&world->screen, COMMAND_DOWN);
	assert_shown("\n> 100ms handler stripe /pay evt_30 ");
	world->open[0] = world->open[30];
	world->open_count = 1;
	look(1);
	assert_shown("\n> 100ms handler stripe /pay evt_30 ");

	world->open_count = 0;
	look(1);
	assert_shown("evt_30 no longer listed");
	add(callback(30, "stripe", "/pay", 120));
	for (int i = 100; i < 500; i++)
		add(callback(i, "stripe", "/pay", 1));
	look(1);
	assert_shown(" 200 120ms handler stripe /pay evt_30");
	screen_obey(&world->screen, COMMAND_ENTER);
	assert_shown("Event evt_30 from stripe");
	assert_shown("handler 120ms ####");
	screen_obey(&world->screen, COMMAND_BACK);
	screen_obey(&world->screen, COMMAND_BACK);
	add(callback(500, "stripe", "/pay", 1));
	look(1);
	assert_null(strstr(draw(80, 60), "evt_30"));
}

static void quick_callbacks_do_not_push_out_a_failed_one(void **state)
{
	struct record failed = callback(0, "stripe", "/pay", 1);

	(void)state;
	failed.callback.status = 500;
	add(failed);
	for (int i = 1; i < 500; i++)
		add(callback(i, "stripe", "/pay", 1));
	look(1);
	assert_shown("NOTE \n 09:29:59 500 1.00ms handler stripe /pay evt_0 failed with 500");
	look(60);
	assert_null(strstr(draw(80, 24), "evt_0"));
}

static void an_unread_request_is_not_said_to_have_succeeded(void **state)
{
	struct record record = callback(0, "", "", 5);

	(void)state;
	record.callback.opaque = TRUTH_TRUE;
	record.callback.status = NUMBER_NULL;
	add(record);
	look(1);
	assert_shown("(path not read) 1.0/s ? 0 ");
	assert_shown(" - 5.00ms handler evt_0 timed, not read");
}

static void loss_and_the_clock_are_always_in_sight(void **state)
{
	struct record record;

	(void)state;
	record_init(&record, RECORD_CLOCK);
	record.clock.state = CLOCK_STATE_DRIFTED;
	record.clock.offset_us = -12 * SECOND_US;
	add(record);
	record_init(&record, RECORD_LOSS);
	record.loss = (struct loss){START_AT, 70, "kernel"};
	add(record);
	add(record);
	look(1);
	assert_shown("0 open | 140 events lost | clock drifted, 12.0s slow");
	assert_shown("09:30:00 lost 70 events (kernel)");
}

static void fill_hostile(char *field, size_t size)
{
	for (*field = '\0'; strlen(field) + sizeof(HOSTILE) < size;)
		memcpy(field + strlen(field), HOSTILE, sizeof(HOSTILE));
}

static void every_page_keeps_hostile_text_within_any_screen(void **state)
{
	static const int sizes[][2] = {
		{1, 1},	  {2, 3},   {9, 5},   {23, 7},
		{41, 12}, {79, 23}, {80, 24}, {CANVAS_COLUMNS_MAX, ROWS_MAX}};
	static const enum command tour[] = {COMMAND_DOWN,     COMMAND_ENTER, COMMAND_NEXT,
					    COMMAND_VERDICT,  COMMAND_LAST,  COMMAND_PATHS,
					    COMMAND_MESSAGES, COMMAND_HELP};
	struct record record = callback(1, HOSTILE, "", 3000);

	(void)state;
	fill_hostile(record.callback.path, sizeof(record.callback.path));
	fill_hostile(record.callback.event_id, sizeof(record.callback.event_id));
	fill_hostile(world->verdict.findings[0].evidence, DIAGNOSIS_TEXT_SIZE);
	strcpy(world->verdict.findings[0].peer, HOSTILE);
	world->verdict.findings[0].cause = CAUSE_APP_QUEUE;
	call(&record.callback, HOSTILE, 2900);
	add(record);
	strcpy(record.callback.id, "other");
	hang(record);
	messages_add(&world->screen.messages, HOSTILE, strlen(HOSTILE), START_AT);
	look(1);
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (size_t i = 0; i < 2 * ARRAY_SIZE(tour); i++) {
		world->canvas.is_unicode = world->canvas.has_colour = i < ARRAY_SIZE(tour);
		for (size_t k = 0; k < ARRAY_SIZE(sizes); k++)
			draw(sizes[k][0], sizes[k][1]);
		if (world->screen.page != SCREEN_HELP)
			assert_non_null(strstr(world->text, "\\x1b[2J\\x01\\x09"));
		screen_obey(&world->screen, tour[i % ARRAY_SIZE(tour)]);
	}
	setlocale(LC_CTYPE, "C");
}

static void messages_are_printed_once_and_the_forgotten_are_counted(void **state)
{
	struct messages *messages = &world->screen.messages;
	char printed[4096] = "";
	FILE *out = fmemopen(printed, sizeof(printed), "w");

	(void)state;
	messages_add(messages, "fir", 3, 0);
	messages_add(messages, "st\n", 3, 0);
	messages_print_new(messages, out);
	for (int i = 0; i < MESSAGES_MAX + 7; i++)
		messages_add(messages, "more\n", 5, 0);
	messages_print_new(messages, out);
	fclose(out);
	assert_ptr_equal(strstr(printed, "first\nhooklag: 7 earlier messages were not kept\nmore"),
			 printed);
	assert_int_equal(strlen(strstr(printed, "more")), 5 * MESSAGES_MAX);
}

static void the_feed_never_hands_out_the_frame_that_is_shown(void **state)
{
	struct feed *feed = feed_open();
	const struct frame *shown = NULL;

	(void)state;
	for (int i = 0; i < 3; i++) {
		struct frame *frame = feed_begin(feed);

		assert_true(frame && frame != shown);
		assert_null(feed_take(feed));
		feed_publish(feed);
		assert_null(feed_begin(feed));
		shown = feed_take(feed);
		assert_ptr_equal(shown, frame);
	}
	feed_close(feed);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_path_has_the_figures_of_the_last_minute),
		TEST(open_callbacks_count_in_their_path_and_their_peer),
		TEST(a_flood_of_paths_is_summed_and_keeps_no_provider_out),
		TEST(the_selection_stays_on_its_callback),
		TEST(quick_callbacks_do_not_push_out_a_failed_one),
		TEST(an_unread_request_is_not_said_to_have_succeeded),
		TEST(loss_and_the_clock_are_always_in_sight),
		TEST(every_page_keeps_hostile_text_within_any_screen),
		TEST(messages_are_printed_once_and_the_forgotten_are_counted),
		TEST(the_feed_never_hands_out_the_frame_that_is_shown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
