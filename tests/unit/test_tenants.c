/* Which container a record names, and which records a narrowed target leaves out. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "tests/unit/scene.h"

#define APP 200
#define PAY "POST /pay HTTP/1.1\r\nContent-Length: 4\r\n\r\nid=1"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define NO_HTTP "\x01\x02 is no request of any protocol that hooklag reads\r\n\r\n"

static void start(bool admits_only_some)
{
	scene_start();
	scene_open((struct timeline_options){.admits_only_some = admits_only_some});
}

static struct tenant_news news;

/* The tenant's container is named after its key, and is the next events'. */
static void tell(uint64_t key, bool is_admitted)
{
	news = (struct tenant_news){.key = scene.tenant = key, .is_admitted = is_admitted};

	snprintf(news.container.name, sizeof(news.container.name), "app-%d", (int)key);
	scene_tell(&news);
}

static void tell_gone(void)
{
	news.gone_mono_ns = scene.now_us * 1000;
	scene_tell(&news);
}

static struct scene_conn receive(const char *text)
{
	struct scene_conn conn = scene_arrive(1);

	scene_accept(&conn, APP);
	scene_packet(&conn, text);
	scene_read(&conn, text);
	return conn;
}

static void answer(struct scene_conn conn)
{
	scene_write(&conn, OK);
	scene_note(&conn, EVENT_GONE);
}

static void pass_seconds(int seconds)
{
	scene_wait_ms(seconds * 1000ULL);
	scene_horizon();
}

static const char *container_in(size_t index)
{
	return scene_record(RECORD_CALLBACK, index)->callback.container.name;
}

static void test_a_reused_pid_does_not_rename_an_open_request(void **state)
{
	(void)state;
	start(false);
	tell(1, true);

	struct scene_conn first = receive(PAY);

	tell_gone();
	pass_seconds(30);
	tell(2, true);
	answer(receive(PAY));
	answer(first);
	scene_feed();
	scene_close();
	assert_string_equal(container_in(0), "app-2");
	assert_string_equal(container_in(1), "app-1");
}

static void test_a_tenant_is_forgotten_once_it_has_gone(void **state)
{
	(void)state;
	start(false);
	tell(1, true);
	pass_seconds(30);
	scene_arrive(1);
	assert_int_equal(scene_awaits_until(), 0);
	tell(2, true);
	tell_gone();
	pass_seconds(30);
	scene_arrive(1);
	assert_true(scene_awaits_until() > scene.now_us * 1000);
	assert_true(scene_awaits_until() < (scene.now_us + 900000) * 1000);
	/* Only its first event waits for a namer that does not answer. */
	scene_feed();
	scene_arrive(1);
	assert_int_equal(scene_awaits_until(), 0);
	scene_close();
}

static void test_a_name_is_not_given_up_for_an_id(void **state)
{
	(void)state;
	start(false);
	tell(1, true);
	scene_tell(&(struct tenant_news){
		.key = 1, .settles_mono_ns = 1, .is_admitted = true, .container.name = "cafe52"});
	answer(receive(PAY));
	scene_feed();
	scene_close();
	assert_string_equal(container_in(0), "app-1");
}

static void test_a_refused_tenant_has_no_record_and_no_count(void **state)
{
	(void)state;
	start(true);
	tell(1, false);
	answer(receive(PAY));
	answer(receive(NO_HTTP));
	receive(PAY);
	assert_int_equal(scene_horizon().blind_mono_ns, 0);
	scene_close();
	assert_int_equal(scene.record_count, 0);
}

static void test_the_attachers_verdict_overrules_only_one_that_is_not_final(void **state)
{
	(void)state;
	for (int may_appeal = 0; may_appeal < 2; may_appeal++) {
		start(true);
		scene.tenant = 1;
		scene_tell(&(struct tenant_news){.key = 1, .may_appeal = may_appeal});
		answer(receive(PAY));
		((struct open_event *)scene.events[0].bytes)->is_granted = true;
		answer(receive(PAY));
		scene_feed();
		scene_close();
		assert_int_equal(scene.record_count, may_appeal);
	}
}

static void test_an_unknown_tenant_is_lost_only_to_a_narrow_target(void **state)
{
	(void)state;
	for (int is_narrow = 0; is_narrow < 2; is_narrow++) {
		start(is_narrow);
		scene.tenant = 1;
		answer(receive(PAY));
		scene_feed();
		scene_close();
		assert_int_equal(scene_count(RECORD_CALLBACK), !is_narrow);
		assert_int_equal(scene_count(RECORD_LOSS), is_narrow);
	}
}

static void test_each_container_has_its_own_counts(void **state)
{
	(void)state;
	start(false);
	for (int key = 1; key <= 50; key++) {
		tell(key, true);
		answer(receive(NO_HTTP));
	}
	scene_feed();
	scene_close();
	assert_int_equal(scene_count(RECORD_UNSEEN), 50);
	assert_string_equal(scene_record(RECORD_UNSEEN, 49)->unseen.container.name, "app-50");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_reused_pid_does_not_rename_an_open_request),
		cmocka_unit_test(test_a_tenant_is_forgotten_once_it_has_gone),
		cmocka_unit_test(test_a_name_is_not_given_up_for_an_id),
		cmocka_unit_test(test_a_refused_tenant_has_no_record_and_no_count),
		cmocka_unit_test(test_the_attachers_verdict_overrules_only_one_that_is_not_final),
		cmocka_unit_test(test_an_unknown_tenant_is_lost_only_to_a_narrow_target),
		cmocka_unit_test(test_each_container_has_its_own_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
