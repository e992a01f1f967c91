/* A server that is the app for some requests, and a proxy for others. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bpf/process_events.h"
#include "bpf/role_events.h"
#include "tests/unit/scene.h"

#define APACHE SCENE_PROXY
#define APP 200
#define PAY "POST /pay HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define DENIED "HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n"

static struct scene_conn arrive(void)
{
	struct scene_conn edge = scene_arrive(1);

	scene_wait_ms(40);
	scene_accept(&edge, APACHE);
	scene_packet(&edge, PAY);
	scene_read(&edge, PAY);
	return edge;
}

static void sign(uint32_t thread, enum role_sign shown)
{
	scene_note(&(struct scene_conn){0}, EVENT_ROLE);

	struct scene_event *added = &scene.events[scene.event_count - 1];
	struct role_event *event = (struct role_event *)added->bytes;

	*event = (struct role_event){event->head, thread, APACHE, shown};
	added->size = sizeof(*event);
}

static void pass_on(void)
{
	sign(APACHE, SIGN_PASSES_ON);

	struct scene_conn upstream = scene_dial(8080), inner = scene_connect(&upstream);

	scene_write(&upstream, PAY);
	scene_accept(&inner, APP);
	scene_read(&inner, PAY);
	scene_wait_ms(300);
	scene_write(&inner, OK);
	scene_read(&upstream, OK);
}

/* Plays the scene, with an Apache of this kind in the proxy's place. */
static void play(enum apache_kind kind)
{
	for (size_t i = 0; i < scene.event_count; i++) {
		struct owner_event *event = (struct owner_event *)scene.events[i].bytes;

		if (event->head.type != EVENT_OWNER || event->tgid != APACHE)
			continue;
		event->is_proxy = kind == APACHE_PROXY;
		event->is_either = kind >= APACHE_EITHER;
		event->is_watched = kind == APACHE_WATCHED;
	}
	scene_play((struct timeline_options){0});
}

static const struct callback *callback(size_t index)
{
	return &scene_record(RECORD_CALLBACK, index)->callback;
}

static void test_each_request_on_a_connection_has_its_own_role(void **state)
{
	(void)state;
	scene_start();
	struct scene_conn edge = arrive();

	pass_on();
	scene_write(&edge, OK);
	scene_packet(&edge, PAY);
	scene_read(&edge, PAY);
	sign(APACHE, SIGN_RUNS_APP);
	scene_wait_ms(100);
	scene_write(&edge, OK);
	play(APACHE_WATCHED);

	assert_int_equal(callback(0)->link, LINK_EXACT);
	assert_int_equal(callback(0)->hops[0].role, ROLE_PROXY);
	assert_int_equal(callback(0)->segment_us[SEGMENT_EDGE_BACKLOG], 40000);
	assert_int_equal(callback(0)->segment_us[SEGMENT_HANDLER], 300000);
	assert_int_equal(callback(1)->hop_count, 1);
	assert_int_equal(callback(1)->hops[0].role, ROLE_APP);
	assert_int_equal(callback(1)->segment_us[SEGMENT_HANDLER], 100000);
}

static enum answered_by who_refuses(enum apache_kind kind, enum role_sign shown, uint64_t after_ms)
{
	scene_start();
	struct scene_conn edge = arrive();

	if (shown)
		sign(APACHE, shown);
	scene_wait_ms(after_ms);
	scene_write(&edge, DENIED);
	play(kind);
	return callback(0)->answered_by;
}

static void test_an_answer_is_the_servers_own_only_if_an_app_would_have_shown(void **state)
{
	(void)state;
	assert_int_equal(who_refuses(APACHE_WATCHED, SIGN_NONE, 1), ANSWERED_BY_EDGE);
	assert_int_equal(who_refuses(APACHE_WATCHED, SIGN_RUNS_APP, 1), ANSWERED_BY_APP);
	assert_int_equal(who_refuses(APACHE_WATCHED, SIGN_NONE, 800), ANSWERED_BY_APP);
	assert_int_equal(who_refuses(APACHE_EITHER, SIGN_NONE, 1), ANSWERED_BY_APP);
	assert_int_equal(who_refuses(APACHE_APP, SIGN_PASSES_ON, 1), ANSWERED_BY_APP);
}

static void test_a_subrequest_of_the_app_leaves_it_the_app(void **state)
{
	(void)state;
	scene_start();
	struct scene_conn edge = arrive();

	sign(APACHE, SIGN_RUNS_APP);
	pass_on();
	scene_write(&edge, OK);
	play(APACHE_WATCHED);
	assert_int_equal(callback(0)->hop_count, 1);
	assert_int_equal(callback(0)->hops[0].role, ROLE_APP);
}

static void test_another_threads_sign_changes_nothing(void **state)
{
	(void)state;
	scene_start();
	struct scene_conn edge = arrive();

	sign(APACHE + 1, SIGN_PASSES_ON);
	scene_write(&edge, OK);
	play(APACHE_EITHER);
	assert_int_equal(callback(0)->hops[0].role, ROLE_APP);
}

/* Its modules were read only after its first request had come. */
static void test_a_kind_that_is_learnt_late_loses_no_request(void **state)
{
	(void)state;
	scene_start();
	struct scene_conn first = arrive();
	struct owner_event *unknown = (struct owner_event *)scene.events[1].bytes;
	struct scene_conn second = arrive();

	assert_int_equal(unknown->head.type, EVENT_OWNER);
	unknown->is_proxy = false;
	unknown->is_either = true;
	scene_write(&first, OK);
	scene_write(&second, DENIED);
	scene_play((struct timeline_options){0});
	assert_int_equal(callback(0)->hops[0].role, ROLE_APP);
	assert_int_equal(callback(1)->hops[0].role, ROLE_PROXY);
}

static void test_apaches_names(void **state)
{
	static const char apaches[][16] = {"apache2", "httpd", "httpd-prefork", "/usr/local/apac"};
	static const char others[][16] = {"", "http", "lighttpd", "apachectl"};

	(void)state;
	for (size_t i = 0; i < sizeof(apaches) / 16; i++)
		assert_true(may_be_apache(apaches[i]));
	for (size_t i = 0; i < sizeof(others) / 16; i++)
		assert_false(may_be_apache(others[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_request_on_a_connection_has_its_own_role),
		cmocka_unit_test(test_an_answer_is_the_servers_own_only_if_an_app_would_have_shown),
		cmocka_unit_test(test_a_subrequest_of_the_app_leaves_it_the_app),
		cmocka_unit_test(test_another_threads_sign_changes_nothing),
		cmocka_unit_test(test_a_kind_that_is_learnt_late_loses_no_request),
		cmocka_unit_test(test_apaches_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
