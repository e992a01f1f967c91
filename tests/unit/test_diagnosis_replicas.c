/* Replicas' names, chance, and long periods. tests/cli has the scenes. */
#include <sanitizer/allocator_interface.h>

#include "diagnose/workload.h"
#include "diagnosed.h"

static struct workload named(const char *name, bool is_pod)
{
	struct container container = {.name = "app", .id = "0123456789abcdef"};

	if (is_pod)
		SET(container.pod, name);
	else
		SET(container.name, name);
	return workload_of(&container);
}

TEST(names_tell_apps_and_versions)
{
	enum {
		APART,
		VERSIONS,
		SAME
	};
	static const struct {
		const char *one, *other;
		bool is_pod;
		int kinship;
	} pairs[] = {
		{"pay-7d9f8c6b5-x2k9z", "pay-7d9f8c6b5-bcdfg", true, SAME},
		{"pay-7d9f8c6b5-x2k9z", "pay-bcdfbcdfb-x2k9z", true, VERSIONS},
		{"pay-v1-7d9f8c6b5-x2k9z", "pay-v2-56c4b77d9-q7w8r", true, VERSIONS},
		{"pay-canary-7d9f8c6b5-x2k9z", "pay-56c4b77d9-q7w8r", true, VERSIONS},
		{"ingress-x2k9z", "ingress-bcdfg", true, SAME},
		{"pay-0", "pay-11", true, SAME},
		{"shop-http-0", "shop-grpc-0", true, APART},
		{"shop-orders", "shop-billing", true, APART},
		{"shop-1-7d9f8c6b5-x2k9z", "shop-2-7d9f8c6b5-x2k9z", true, APART},
		{"a-name-that-is-so-long-that-kubernetes-cuts-it-short-receix2k9z",
		 "a-name-that-is-so-long-that-kubernetes-cuts-it-short-receibcdfg", true, SAME},
		{"shop-app-1", "shop-app-12", false, SAME},
		{"shop_app_1", "shop_app_2", false, SAME},
		{"shop-app-1", "shop-billing-1", false, APART},
		{"app1", "app02", false, SAME},
		{"shop-app1", "shop-billing1", false, APART},
		{"pay-a", "pay-b", false, SAME},
		{"pay-blue", "pay-green", false, VERSIONS},
		{"pay-v1-1", "pay-v2-1", false, VERSIONS},
		{"shop_app.1.u3k0wq8zr1n7m5c2xg4hvdj9e", "shop_app.2.p6t1yb0ae4s8f2l9io3kwnc7z",
		 false, SAME},
		{"app-5456bd7a-9fc0-c0dd-6131-cbee77f57577",
		 "app-a8198d79-cfdb-6593-a999-1e9adabcba2e", false, SAME},
		{"eager_turing", "sad_hopper", false, SAME},
		{"eager_turing", "shop-app-1", false, APART},
		{"-", "1", false, APART},
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		struct workload one = named(pairs[i].one, pairs[i].is_pod);
		struct workload other = named(pairs[i].other, pairs[i].is_pod);

		if ((one.app != other.app	      ? APART
		     : one.revision != other.revision ? VERSIONS
						      : SAME) != pairs[i].kinship)
			fail_msg("%s and %s", pairs[i].one, pairs[i].other);
	}
}

static void in_replica(int number, int64_t at, bool is_slow)
{
	good("node", at);
	c->event_id[0] = '\0';
	c->sent_at = c->paid_at = NUMBER_NULL;
	snprintf(c->container.name, sizeof(c->container.name), "pay-%d", number);
	snprintf(c->container.id, sizeof(c->container.id), "%064x", number);
	if (is_slow)
		slow(SEGMENT_HANDLER, 300 * MS + up_to(up_to(3 * S)));
}

TEST(no_replica_is_named_for_bad_luck)
{
	static const int counts[] = {2, 5, 100}, percents[] = {1, 4, 15, 50};

	for (int round = 0; round < 24; round++) {
		for (int i = 0; i < 3000; i++) {
			in_replica((int)up_to(counts[round % 3]), START + i * 100 * MS,
				   up_to(100) < percents[round % 4]);
			if (up_to(100) < percents[round % 4])
				fail_with(500, ANSWERED_BY_APP);
			add();
		}
		assert_silent_on(causes(), "instance_slow");
		assert_silent_on(WORST.evidence, "version");
		start(NULL);
	}
}

TEST(a_replica_that_is_slow_now_and_then_is_named)
{
	for (int i = 0; i < 10000; i++) {
		int number = (int)up_to(50);

		in_replica(number, START + i * 100 * MS, up_to(100) < (number == 7 ? 25 : 1));
		add();
	}
	EXPECT("instance_slow handler_slow");
	assert_string_equal(WORST.container.name, "pay-7");
}

TEST(ten_bad_minutes_of_one_replica_in_a_week)
{
	for (int i = 0; i < 60000; i++) {
		in_replica(i % 3, START + i * 10 * S, (i % 3 == 1 && i / 60 == 900) || !up_to(200));
		add();
	}
	EXPECT("instance_slow handler_slow");
	assert_string_equal(WORST.container.name, "pay-1");
	assert_in_range(WORST.first_at, START + 149 * HOUR, START + 150 * HOUR + 60 * S);
}

/* Twenty run at a time, and each takes about twenty callbacks. */
static void roll(int from, int to, int slow_one)
{
	for (int i = 20 * from; i < 20 * to; i++) {
		int number = i / 20 + (int)up_to(20);

		in_replica(number, START + i * S, number == slow_one || !up_to(100));
		if (!up_to(100))
			slow(SEGMENT_APP_BACKLOG, S);
		add();
	}
}

TEST(thousands_of_replicas_take_bounded_memory_and_hide_no_slow_one)
{
	in_replica(0, START, true);
	c->container = (struct container){0};
	add();

	size_t before = __sanitizer_get_current_allocated_bytes();

	roll(0, 1500, 30);
	roll(1500, 3000, 2950);
	assert_in_range(__sanitizer_get_current_allocated_bytes() - before, 0, 1 << 20);
	EXPECT("instance_slow instance_slow handler_slow");

	int first = strcmp(WORST.container.name, "pay-30") != 0;

	assert_string_equal(verdict.findings[first].container.name, "pay-30");
	assert_string_equal(verdict.findings[!first].container.name, "pay-2950");
	assert_says(verdict.warnings[0], "Only 256 containers");
}

TEST(more_replicas_at_once_than_there_is_room_for)
{
	for (int i = 0; i < 12000; i++) {
		in_replica(i % 400, START + i * 10 * MS, i % 400 == 399);
		add();
	}
	EXPECT("instance_slow handler_slow");
	assert_string_equal(WORST.container.name, "pay-399");
}

/* A trace writes a callback as it ends, so at this rate the slow ones miss their contemporaries. */
TEST(slow_callbacks_that_are_written_late)
{
	for (int everyone = 0; everyone < 2; everyone++) {
		for (int i = 0; i < 30000; i++) {
			bool is_slow = everyone ? i > 15000 : i % 10 == 3;

			in_replica(i % 10, START + i * MS - (is_slow ? 10 * S : 0), false);
			if (is_slow)
				slow(SEGMENT_HANDLER, 10 * S);
			add();
		}
		EXPECT(everyone ? "handler_slow" : "instance_slow handler_slow");
	}
}

static int64_t any_number(void)
{
	static const int64_t numbers[] = {NUMBER_NULL, NUMBER_NULL, -1, 0, MS, S, INT64_MAX};

	return numbers[up_to(ARRAY_SIZE(numbers))];
}

static void any_container(struct container *container)
{
	if (up_to(4))
		snprintf(container->name, sizeof(container->name), "%.*s-%d", (int)up_to(2), "a",
			 (int)up_to(200));
	if (*container->name && up_to(2))
		memset(container->pod, up_to(2) ? '-' : '7', sizeof(container->pod) - 1);
}

TEST(records_that_make_no_sense_blame_no_replica)
{
	for (int i = 0; i < 5000; i++) {
		good(up_to(2) ? "a" : "b", START + up_to(HOUR));
		any_container(&c->container);
		c->hop_count = up_to(RECORD_HOPS_MAX + 1);
		for (struct hop *hop = c->hops; hop < c->hops + c->hop_count; hop++) {
			hop_init(hop);
			hop->role = up_to(ROLE_COUNT);
			hop->result = up_to(HOP_RESULT_COUNT);
			hop->read_at = any_number();
			hop->replied_at = any_number();
			SET(hop->address, up_to(2) ? "10.0.0.1:80" : "");
			SET(hop->on_host, up_to(4) ? "" : "c");
			any_container(&hop->container);
		}
		c->segment_us[up_to(SEGMENT_COUNT)] = any_number();
		c->segments_behind = up_to(1 << SEGMENT_COUNT);
		c->total_us = any_number();
		if (!up_to(4))
			fail_with(502, ANSWERED_BY_EDGE);
		add();
	}
	assert_says(causes(), "upstream_failing");
	for (size_t i = 0; i < verdict.finding_count; i++)
		assert_string_equal(verdict.findings[i].container.name, "");
}

TEST(concluding_changes_nothing)
{
	for (int i = 0; i < 90; i++) {
		in_replica(i % 3, START + i * S, i % 3 == 0);
		add();
		causes();
	}
	EXPECT("instance_slow handler_slow");
	assert_says(WORST.evidence, "30 of 30");
	assert_says(WORST.evidence, "took 58 such callbacks");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(names_tell_apps_and_versions),
		CASE(no_replica_is_named_for_bad_luck),
		CASE(a_replica_that_is_slow_now_and_then_is_named),
		CASE(ten_bad_minutes_of_one_replica_in_a_week),
		CASE(thousands_of_replicas_take_bounded_memory_and_hide_no_slow_one),
		CASE(more_replicas_at_once_than_there_is_room_for),
		CASE(slow_callbacks_that_are_written_late),
		CASE(records_that_make_no_sense_blame_no_replica),
		CASE(concluding_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
