/* Pauses, throttling and child processes, on events with known times. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#include "bpf/app_events.h"
#include "tests/unit/scene.h"
#include "timeline/model/history.h"

#define REQUEST "POST /pay HTTP/1.1\r\nContent-Length: 5\r\n\r\nid=e1"
#define EXPORT "GET /export HTTP/1.1\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define MASTER 199
#define APP 200
#define OTHER 201
#define JOB 300
#define NONE (-1)

static void *add(enum event_type type, size_t size)
{
	struct scene_event *event = &scene.events[scene.event_count++];

	*event = (struct scene_event){.size = size};
	event->head.mono_ns = scene.now_us * 1000 + scene.event_count / 8;
	event->head.type = type;
	return event;
}

static void *add_news(uint32_t tgid, enum app_news news, size_t size)
{
	struct app_event *event = add(EVENT_APP, size);

	event->tgid = tgid;
	event->news = news;
	return event;
}

/* It is a worker of MASTER, or that itself, with a listener on port 80. */
static struct app_seen_event *see(uint32_t tgid, bool has_served, uint32_t descriptors)
{
	struct app_seen_event *seen = add_news(tgid, APP_SEEN, sizeof(*seen));
	struct app_listens_event *listens = add_news(tgid, APP_LISTENS, sizeof(*listens));

	seen->has_served = has_served;
	seen->has_children = tgid == MASTER;
	seen->parent_tgid = tgid == MASTER ? 1 : MASTER;
	listens->port = 80;
	listens->descriptors = descriptors;
	return seen;
}

static struct app_stall_event *tell(uint32_t tgid, enum app_news news, enum stop stop)
{
	struct app_stall_event *event = add_news(tgid, news, sizeof(*event));

	event->stop = stop;
	return event;
}

/* Lets the time pass, and then tells that the process was stalled throughout. */
static struct app_stall_event *stall(uint32_t tgid, enum app_news news, uint64_t ms)
{
	scene_wait_ms(ms);
	struct app_stall_event *event = tell(tgid, news, STOP_NONE);

	event->to_mono_ns = scene.now_us * 1000;
	event->from_mono_ns = event->to_mono_ns - ms * 1000000;
	return event;
}

static struct scene_conn arrive(const char *request)
{
	struct scene_conn conn = scene_arrive(0);

	scene_packet(&conn, request);
	return conn;
}

static void take(struct scene_conn *conn, uint32_t tgid, const char *request)
{
	scene_accept(conn, tgid);
	scene_read(conn, request);
}

static struct scene_conn receive(const char *request)
{
	struct scene_conn conn = arrive(request);

	take(&conn, APP, request);
	return conn;
}

static void answer(struct scene_conn *conn, uint32_t runqueue_ms, uint32_t blocked_ms)
{
	scene_write(conn, OK)->times = (struct thread_times){.runqueue_us = 1000 * runqueue_ms,
							     .blocked_us = 1000 * blocked_ms};
}

static const struct callback *play(void)
{
	const struct callback *found = NULL;

	scene_play((struct timeline_options){0});
	for (size_t i = 0; i < scene_count(RECORD_CALLBACK); i++)
		if (strcmp(scene_record(RECORD_CALLBACK, i)->callback.path, "/export") != 0)
			found = &scene_record(RECORD_CALLBACK, i)->callback;
	assert_non_null(found);
	return found;
}

static int64_t ms_of(int64_t us)
{
	return us == NUMBER_NULL ? NONE : (us + 500) / 1000;
}

static int start(void **state)
{
	scene_start();
	return 0;
}

static void counts_a_stop_only_within_the_stay(void **state)
{
	see(APP, true, 1);
	tell(APP, APP_STOPS, STOP_SIGNAL);
	scene_wait_ms(5000);
	struct scene_conn conn = arrive(REQUEST);

	scene_wait_ms(700);
	tell(APP, APP_RESUMES, STOP_SIGNAL);
	take(&conn, APP, REQUEST);
	scene_wait_ms(50);
	stall(APP, APP_WAS_AT_SAFEPOINT, 100);
	stall(OTHER, APP_WAS_AT_SAFEPOINT, 100);
	answer(&conn, 0, 250);
	const struct callback *callback = play();

	assert_int_equal(ms_of(callback->paused_us), 800);
	assert_int_equal(callback->paused_by, PAUSE_SIGNAL);
	assert_int_equal(ms_of(callback->throttled_us), NONE);
}

static void leaves_out_a_pause_during_the_upload(void **state)
{
	see(APP, true, 1);
	struct scene_conn conn = receive("POST /pay HTTP/1.1\r\nContent-Length: 2\r\n\r\na");

	stall(APP, APP_WAS_AT_SAFEPOINT, 300);
	scene_packet(&conn, "b");
	scene_read(&conn, "b");
	answer(&conn, 0, 300);
	assert_int_equal(ms_of(play()->paused_us), NONE);
}

static const struct callback *queue_behind_an_export(bool collects)
{
	scene_start();
	see(APP, true, 1);
	struct scene_conn export = receive(EXPORT);

	scene_wait_ms(10);
	struct scene_conn conn = arrive(REQUEST);

	stall(collects ? APP : OTHER, APP_WAS_AT_SAFEPOINT, 900);
	answer(&export, 0, 910);
	take(&conn, APP, REQUEST);
	answer(&conn, 0, 910);
	return play();
}

static void names_no_holder_of_a_paused_app(void **state)
{
	assert_string_equal(queue_behind_an_export(false)->held_by, "/export");
	const struct callback *callback = queue_behind_an_export(true);

	assert_string_equal(callback->held_by, "");
	assert_int_equal(callback->paused_by, PAUSE_RUNTIME);
}

/* A callback waits for a second, and is never accepted. */
static int64_t unread_paused_ms(void)
{
	arrive(REQUEST);
	scene_wait_ms(1000);
	return ms_of(play()->paused_us);
}

static void needs_the_whole_pool_stopped_for_an_unread_callback(void **state)
{
	see(MASTER, false, 3);
	see(APP, true, 3);
	see(OTHER, true, 3);
	tell(APP, APP_STOPS, STOP_SIGNAL);
	size_t count = scene.event_count;

	arrive(REQUEST);
	scene_wait_ms(400);
	tell(OTHER, APP_STOPS, STOP_SIGNAL);
	scene_wait_ms(600);
	assert_int_equal(ms_of(play()->paused_us), 600);

	scene.event_count = count;
	assert_int_equal(unread_paused_ms(), NONE);
}

static void counts_descriptors_where_no_worker_was_seen_at_work(void **state)
{
	static const struct {
		uint32_t stopped, descriptors;
		int64_t paused_ms;
	} cases[] = {{APP, 1, 1000}, {APP, 2, 1000}, {APP, 3, NONE}, {MASTER, 2, NONE}};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		scene_start();
		see(cases[i].stopped, false, cases[i].descriptors);
		tell(cases[i].stopped, APP_STOPS, STOP_SIGNAL);
		assert_int_equal(unread_paused_ms(), cases[i].paused_ms);
	}
}

static void leaves_a_worker_that_has_exited_out_of_the_pool(void **state)
{
	see(APP, true, 2);
	see(OTHER, true, 2);
	tell(OTHER, APP_EXITS, STOP_NONE);
	tell(APP, APP_STOPS, STOP_FREEZER_V2);
	assert_int_equal(unread_paused_ms(), 1000);
}

static void doubts_a_stop_whose_end_may_have_been_lost(void **state)
{
	see(APP, true, 1);
	tell(APP, APP_STOPS, STOP_SIGNAL);
	scene_wait_ms(10);
	see(MASTER, false, 1)->app.head.lost = 1;
	struct scene_conn conn = receive(REQUEST);

	scene_wait_ms(1000);
	answer(&conn, 0, 1000);
	assert_int_equal(ms_of(play()->paused_us), NONE);
}

static void freezes_a_sleeper_with_its_cgroup(void **state)
{
	for (uint64_t freezer = 7; freezer <= 8; freezer++) {
		scene_start();
		see(MASTER, false, 2)->freezer = 7;
		see(APP, true, 2)->freezer = freezer;
		struct scene_conn conn = receive(REQUEST);

		tell(MASTER, APP_STOPS, STOP_FREEZER_V1);
		scene_wait_ms(500);
		tell(MASTER, APP_RESUMES, STOP_FREEZER_V1);
		scene_wait_ms(100);
		answer(&conn, 0, 600);
		assert_int_equal(ms_of(play()->paused_us), freezer == 7 ? 500 : NONE);
	}
}

/* Two threads are throttled for 90 ms of each of `periods` periods. */
static int64_t throttled_ms(unsigned periods, uint32_t runqueue_ms, bool has_event_loop)
{
	scene_start();
	see(APP, true, 1);
	struct scene_conn conn = receive(REQUEST);

	for (unsigned i = 0; i < periods; i++) {
		scene_wait_ms(10);
		struct app_stall_event *first = stall(APP, APP_WAS_THROTTLED, 90);

		first->has_event_loop = has_event_loop;
		*tell(APP, APP_WAS_THROTTLED, STOP_NONE) = *first;
	}
	answer(&conn, runqueue_ms, 100 * periods - runqueue_ms);
	return ms_of(play()->throttled_us);
}

static void counts_throttling_once_however_long_it_lasts(void **state)
{
	assert_int_equal(throttled_ms(6, 560, false), 540);
	assert_int_equal(throttled_ms(1000, 95000, false), 90000);
}

static void blames_the_quota_for_a_threads_own_waits_only(void **state)
{
	assert_int_equal(throttled_ms(6, 40, false), 40);
	assert_int_equal(throttled_ms(6, 0, false), NONE);
	assert_int_equal(throttled_ms(6, 0, true), 540);
}

static void keeps_history_in_order_and_bounded(void **state)
{
	static struct history history;

	history_add(&history, (struct stretch){10, 20, APP, 0});
	history_add(&history, (struct stretch){12, 30, OTHER, 0});
	history_add(&history, (struct stretch){1, 5, APP, 0});
	history_add(&history, (struct stretch){20, 40, APP, 0});
	assert_int_equal(history_at(&history, 0)->from_mono_ns, 10);
	assert_int_equal(history_at(&history, 1)->tgid, OTHER);
	assert_int_equal(history_at(&history, 2)->to_mono_ns, 5);
	assert_null(history_at(&history, 3));
	for (uint64_t i = 1; i <= HISTORY_MAX; i++)
		history_add(&history, (struct stretch){100 * i, 100 * i + 1, APP, 0});
	assert_int_equal(history_at(&history, HISTORY_MAX - 1)->from_mono_ns, 100);
	assert_null(history_at(&history, HISTORY_MAX));
}

static struct child_event *child(uint32_t job, uint32_t tgid, enum child_news news,
				 const char *name)
{
	struct child_event *event = add(EVENT_CHILD, sizeof(*event));

	event->starter = event->app_tgid = APP;
	event->job_tgid = job;
	event->tgid = tgid;
	event->parent_tgid = tgid == job ? APP : job;
	event->news = news;
	memcpy(event->name, name, strlen(name));
	return event;
}

static void begin(uint32_t job, uint32_t tgid, const char *name)
{
	child(job, tgid, CHILD_FORKED, "shop");
	child(job, tgid, CHILD_EXECS, name);
}

static struct child_event *end(uint32_t job, uint32_t tgid)
{
	return child(job, tgid, CHILD_EXITS, "");
}

static void run(uint32_t job, const char *name, uint64_t ms)
{
	begin(job, job, name);
	scene_wait_ms(ms);
	end(job, job);
}

static void assert_child(const char *name, int64_t ms)
{
	const struct callback *callback = play();

	assert_string_equal(callback->child_process, name);
	assert_int_equal(ms_of(callback->child_us), ms);
}

static void names_the_program_that_the_shell_waits_for(void **state)
{
	struct scene_conn conn = receive(REQUEST);

	begin(JOB, JOB, "sh");
	scene_wait_ms(5);
	begin(JOB, JOB + 1, "cat");
	begin(JOB, JOB + 2, "convert");
	scene_wait_ms(600);
	end(JOB, JOB + 1);
	end(JOB, JOB + 2)->ran_ns = 500000000;
	end(JOB, JOB);
	answer(&conn, 0, 605);
	assert_child("convert", 605);
}

static void sums_children_that_follow_one_another(void **state)
{
	struct scene_conn conn = receive(REQUEST);

	run(JOB, "curl", 200);
	run(JOB + 1, "gpg", 300);
	run(JOB + 2, "curl", 200);
	answer(&conn, 0, 700);
	assert_child("curl", 700);
}

static void counts_a_child_that_work_follows_only_if_its_end_woke_the_thread(void **state)
{
	for (int woke = 0; woke <= 1; woke++) {
		scene_start();
		struct scene_conn conn = receive(REQUEST);

		run(JOB, "gpg", 400);
		scene_wait_ms(woke ? 1 : 300);
		child(JOB, JOB, CHILD_RELEASES, "");
		scene_wait_ms(woke ? 300 : 1);
		answer(&conn, 0, 701);
		assert_child(woke ? "gpg" : "", woke ? 400 : NONE);
	}
}

static void does_not_count_a_child_while_the_handler_computes(void **state)
{
	struct scene_conn conn = receive(REQUEST);

	run(JOB, "gpg", 400);
	answer(&conn, 0, 0);
	assert_child("", NONE);
}

static void does_not_count_a_child_that_outlives_the_answer(void **state)
{
	struct scene_conn conn = receive(REQUEST);

	begin(JOB, JOB, "worker");
	child(JOB, JOB, CHILD_AWAITED, "");
	scene_wait_ms(400);
	answer(&conn, 0, 400);
	assert_child("", NONE);
}

static void counts_a_child_that_outlasts_the_sender_if_it_is_awaited(void **state)
{
	for (int is_awaited = 0; is_awaited <= 1; is_awaited++) {
		scene_start();
		struct scene_conn conn = receive(REQUEST);

		begin(JOB, JOB, "gpg");
		if (is_awaited)
			child(JOB, JOB, CHILD_AWAITED, "");
		scene_wait_ms(900);
		scene_note(&conn, EVENT_PEER_RESET);
		assert_child(is_awaited ? "gpg" : "", is_awaited ? 900 : NONE);
	}
}

static void gives_an_event_loops_child_to_the_request_just_read(void **state)
{
	for (int is_own = 0; is_own <= 1; is_own++) {
		scene_start();
		struct scene_conn first = receive(is_own ? EXPORT : REQUEST);

		scene_wait_ms(20);
		struct scene_conn second = receive(is_own ? REQUEST : EXPORT);

		run(JOB, "gpg", 600);
		answer(&first, 0, 0);
		answer(&second, 0, 0);
		assert_child(is_own ? "gpg" : "", is_own ? 600 : NONE);
	}
}

static void gives_a_late_child_to_none_of_several_requests(void **state)
{
	receive(EXPORT);
	scene_wait_ms(20);
	struct scene_conn conn = receive(REQUEST);

	scene_wait_ms(200);
	run(JOB, "gpg", 600);
	answer(&conn, 0, 0);
	assert_child("", NONE);
}

#define TEST(name) cmocka_unit_test_setup(name, start)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(counts_a_stop_only_within_the_stay),
		TEST(leaves_out_a_pause_during_the_upload),
		TEST(names_no_holder_of_a_paused_app),
		TEST(needs_the_whole_pool_stopped_for_an_unread_callback),
		TEST(counts_descriptors_where_no_worker_was_seen_at_work),
		TEST(leaves_a_worker_that_has_exited_out_of_the_pool),
		TEST(doubts_a_stop_whose_end_may_have_been_lost),
		TEST(freezes_a_sleeper_with_its_cgroup),
		TEST(counts_throttling_once_however_long_it_lasts),
		TEST(blames_the_quota_for_a_threads_own_waits_only),
		TEST(keeps_history_in_order_and_bounded),
		TEST(names_the_program_that_the_shell_waits_for),
		TEST(sums_children_that_follow_one_another),
		TEST(counts_a_child_that_work_follows_only_if_its_end_woke_the_thread),
		TEST(does_not_count_a_child_while_the_handler_computes),
		TEST(does_not_count_a_child_that_outlives_the_answer),
		TEST(counts_a_child_that_outlasts_the_sender_if_it_is_awaited),
		TEST(gives_an_event_loops_child_to_the_request_just_read),
		TEST(gives_a_late_child_to_none_of_several_requests),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
