/* The rule that tells callbacks from a port's other requests. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/array.h"
#include "record/sorter.h"

#define APP ANSWERED_BY_APP
#define EDGE ANSWERED_BY_EDGE

static struct sorter sorter;

static void unrecognised_requests_belong_only_where_that_is_plain(void **state)
{
	static const struct {
		const char *method, *path;
		enum truth read_whole;
		int status;
		enum answered_by by;
		bool is_callback;
	} cases[] = {
		{"POST", "/alipay", TRUTH_FALSE, 413, EDGE, true},
		{"PUT", "/alipay/", TRUTH_FALSE, 308, APP, true},
		{"POST", "/alipay", TRUTH_FALSE, 200, APP, true},
		{"POST", "/alipay", TRUTH_TRUE, 400, APP, false},
		{"GET", "/alipay", TRUTH_FALSE, 403, EDGE, false},
		{"POST", "/upload", TRUTH_FALSE, 413, EDGE, false},
		{"POST", "/", TRUTH_FALSE, 200, APP, false},
		{"POST", "/", TRUTH_FALSE, 302, APP, false},
		{"POST", "/", TRUTH_FALSE, 403, EDGE, true},
		{"POST", "/pay/Notify_url.php", TRUTH_FALSE, 403, EDGE, true},
		{"POST", "/webhook", TRUTH_FALSE, 404, EDGE, false},
		{"POST", "/notifyme", TRUTH_FALSE, 403, EDGE, false},
		/* A record of 0.1.0 does not say how much was read. */
		{"POST", "/alipay", TRUTH_NULL, 413, EDGE, true},
		{"POST", "/alipay", TRUTH_NULL, 200, APP, false},
		{"POST", "/", TRUTH_NULL, 303, APP, false},
	};
	struct record record;
	struct callback *c = &record.callback;

	(void)state;
	sorter_learn(&sorter, "/alipay");
	sorter_learn(&sorter, "/");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		record_init(&record, RECORD_CALLBACK);
		snprintf(c->method, sizeof(c->method), "%s", cases[i].method);
		snprintf(c->path, sizeof(c->path), "%s", cases[i].path);
		c->read_whole = cases[i].read_whole;
		c->status = cases[i].status;
		c->answered_by = cases[i].by;
		if (sorter_is_callback(&sorter, c) != cases[i].is_callback)
			fail_msg("case %zu: %s %s", i, c->method, c->path);
	}
}

static void paths_past_the_limit_are_not_kept(void **state)
{
	char path[32];

	(void)state;
	for (int i = 0; i < 3 * SORTER_PATHS_MAX; i++) {
		snprintf(path, sizeof(path), "/%d", i);
		sorter_learn(&sorter, path);
	}
	assert_int_equal(sorter.path_count, SORTER_PATHS_MAX);
	assert_true(sorter_knows_path(&sorter, "/0"));
	assert_false(sorter_knows_path(&sorter, path));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(unrecognised_requests_belong_only_where_that_is_plain),
		cmocka_unit_test(paths_past_the_limit_are_not_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
