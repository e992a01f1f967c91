#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/time.h"
#include "store/tier_fit.h"
#include "store/tier_join.h"

#define BIT(segment) (1U << SEGMENT_##segment)
#define START_AT (20000 * DAY_US)

static struct tier_record edge, middle, app;

static struct callback *begin(struct tier_record *tier, const char *host, unsigned hop_count)
{
	struct callback *callback = &tier->record.callback;

	*tier = (struct tier_record){0};
	record_init(&tier->record, RECORD_CALLBACK);
	snprintf(tier->record.host, sizeof(tier->record.host), "%s", host);
	callback->arrived_at = START_AT;
	callback->total_us = 0;
	for (; callback->hop_count < hop_count; callback->hop_count++) {
		hop_init(&callback->hops[callback->hop_count]);
		callback->hops[callback->hop_count].pid = callback->hop_count;
	}
	return callback;
}

static void spend(struct callback *callback, enum segment segment, int64_t ms)
{
	callback->segment_us[segment] = ms * MS_US;
	callback->total_us += ms * MS_US;
}

static void only_the_last_hosts_segments_are_behind(void **state)
{
	struct callback *first = begin(&edge, "edge", 2), *second = begin(&middle, "middle", 2);
	struct callback *third = begin(&app, "app", 2);

	spend(first, SEGMENT_EDGE_WAIT, 50);
	spend(first, SEGMENT_PROXY, 1);
	spend(first, SEGMENT_REMOTE, 1000);
	spend(second, SEGMENT_PROXY, 400);
	spend(second, SEGMENT_REMOTE, 590);
	spend(third, SEGMENT_EDGE_BACKLOG, 30);
	spend(third, SEGMENT_EDGE_WAIT, 10);
	spend(third, SEGMENT_PROXY, 40);
	spend(third, SEGMENT_HANDLER, 500);
	tier_join(&middle, &app, 1, true, 0);
	tier_join(&edge, &middle, 1, true, 0);
	assert_int_equal(first->segments_behind, BIT(EDGE_BACKLOG) | BIT(HANDLER));
	assert_int_equal(first->segment_us[SEGMENT_PROXY], 441 * MS_US);
	assert_int_equal(first->segment_us[SEGMENT_REMOTE], 20 * MS_US);
}

static void a_handshake_that_waited_for_the_app_explains_connect(void **state)
{
	struct callback *outer = begin(&edge, "edge", 2), *inner = begin(&app, "app", 1);

	spend(outer, SEGMENT_CONNECT, 810);
	spend(outer, SEGMENT_REMOTE, 21);
	spend(inner, SEGMENT_TCP, 1);
	spend(inner, SEGMENT_APP_BACKLOG, 800);
	spend(inner, SEGMENT_TLS, 8);
	spend(inner, SEGMENT_HANDLER, 20);
	inner->first_byte_at = inner->tls_at = START_AT + 809 * MS_US;
	tier_join(&edge, &app, 1, true, 0);
	assert_int_equal(outer->segment_us[SEGMENT_CONNECT], 10 * MS_US);
	assert_int_equal(outer->segment_us[SEGMENT_APP_BACKLOG], 800 * MS_US);
	assert_int_equal(outer->segment_us[SEGMENT_TLS], NUMBER_NULL);
	assert_int_equal(outer->segment_us[SEGMENT_REMOTE], MS_US);
}

static void the_first_hop_and_the_latest_are_kept(void **state)
{
	struct callback *outer = begin(&edge, "edge", 7);

	spend(outer, SEGMENT_REMOTE, 1);
	begin(&app, "app", 4);
	tier_join(&edge, &app, 6, true, 0);
	assert_int_equal(outer->hop_count, RECORD_HOPS_MAX);
	for (unsigned i = 0; i < RECORD_HOPS_MAX; i++) {
		assert_int_equal(outer->hops[i].pid, "03450123"[i] - '0');
		assert_string_equal(outer->hops[i].on_host, i < 4 ? "" : "app");
	}
}

static struct callback *make_up(struct tier_record *tier, const char *host)
{
	struct callback *callback = begin(tier, host, random() % (RECORD_HOPS_MAX + 1));

	for (int i = 0; i < SEGMENT_COUNT; i++)
		if (random() % 2)
			spend(callback, i, random() % 1000 >> random() % 10);
	if (random() % 2)
		callback->first_byte_at = callback->tls_at = START_AT + random() % SECOND_US;
	return callback;
}

static void segments_always_add_up_to_the_total(void **state)
{
	struct tier_try tries[RECORD_HOPS_MAX];
	int joined = 0;

	srandom(12);
	for (int round = 0; round < 20000; round++) {
		struct callback *outer = make_up(&edge, "edge");
		size_t count = tier_find_tries(&edge.record, tries);
		int64_t sum_us = 0;

		if (!count)
			continue;
		make_up(&app, "app");
		tier_join(&edge, &app, tries[count - 1].hop, tries[count - 1].is_last, 0);
		for (int i = 0; i < SEGMENT_COUNT; i++) {
			assert_true(outer->segment_us[i] >= 0 ||
				    outer->segment_us[i] == NUMBER_NULL);
			sum_us += outer->segment_us[i] > 0 ? outer->segment_us[i] : 0;
		}
		assert_int_equal(sum_us, outer->total_us);
		assert_in_range(outer->hop_count, 1, RECORD_HOPS_MAX);
		joined++;
	}
	assert_true(joined > 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_last_hosts_segments_are_behind),
		cmocka_unit_test(a_handshake_that_waited_for_the_app_explains_connect),
		cmocka_unit_test(the_first_hop_and_the_latest_are_kept),
		cmocka_unit_test(segments_always_add_up_to_the_total),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
