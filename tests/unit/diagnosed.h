/* Makes records, gives them to a diagnosis, and checks its verdict. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "diagnose/diagnosis.h"

#define MS INT64_C(1000)
#define S (1000 * MS)
#define HOUR (3600 * S)
#define START (INT64_C(1772323200) * S)
#define SET(field, text) snprintf(field, sizeof(field), "%s", text)

static struct diagnosis *diagnosis;
static struct verdict verdict;
static struct record record;
static struct callback *const c = &record.callback;
static unsigned short seed[3];
static int serial;

static inline int start(void **state)
{
	(void)state;
	diagnosis_free(diagnosis);
	diagnosis = diagnosis_new();
	diagnosis_set_scope(diagnosis, SCOPE_CALLBACKS);
	return 0;
}

static inline int64_t up_to(int64_t most)
{
	return (int64_t)(erand48(seed) * (double)most);
}

static inline void begin(enum record_type type, const char *host)
{
	record_init(&record, type);
	SET(record.host, host);
}

/* Fills `record` with a callback that was on time, for a test to spoil. */
static inline void good(const char *host, int64_t at)
{
	begin(RECORD_CALLBACK, host);
	snprintf(c->id, sizeof(c->id), "r%d", ++serial);
	snprintf(c->event_id, sizeof(c->event_id), "evt_%d", serial);
	SET(c->path, "/pay");
	SET(c->method, "POST");
	SET(c->provider, "generic");
	SET(c->peer, "192.0.2.1:40000");
	c->arrived_at = at;
	c->first_byte_at = at + 2 * MS;
	c->sent_at = at - 20 * MS - up_to(60 * MS);
	c->paid_at = c->sent_at - up_to(2 * S);
	c->replied_at = c->handled_at = at + 30 * MS;
	c->segment_us[SEGMENT_TLS] = 2 * MS;
	c->segment_us[SEGMENT_HANDLER] = 10 * MS + up_to(10 * MS);
	c->total_us = 30 * MS;
	c->status = 200;
	c->is_callback = TRUTH_TRUE;
	c->attempt = 1;
	c->acked = TRUTH_TRUE;
	c->outcome = OUTCOME_ANSWERED;
	c->answered_by = ANSWERED_BY_APP;
}

static inline void add(void)
{
	diagnosis_add(diagnosis, &record);
}

/* `count` callbacks, a second apart; the statement may use `i` and `c`. */
#define SEND(host, count, ...)                                                                     \
	for (int i = 0; i < (count); i++) {                                                        \
		good(host, START + i * S + up_to(S));                                              \
		__VA_ARGS__;                                                                       \
		add();                                                                             \
	}

static inline void slow(enum segment segment, int64_t us)
{
	c->segment_us[segment] = us;
	c->total_us += us;
}

static inline void fail_with(int status, enum answered_by by)
{
	c->status = status;
	c->answered_by = by;
	c->acked = TRUTH_FALSE;
}

static inline void shift_clock(int64_t us)
{
	c->sent_at -= us;
	c->paid_at -= us;
}

static inline void add_clock(const char *host, enum clock_state state, int64_t offset_us,
			     int64_t step_us)
{
	begin(RECORD_CLOCK, host);
	record.clock.at = START;
	record.clock.state = state;
	record.clock.offset_us = offset_us;
	record.clock.step_us = step_us;
	add();
}

static inline void add_connections(enum connection_outcome outcome, int64_t count)
{
	begin(RECORD_CONNECTION, "a");
	record.connection = (struct connection_record){START, "192.0.2.9:1234", outcome, count};
	add();
}

static inline void add_loss(int64_t events)
{
	begin(RECORD_LOSS, "a");
	record.loss.events = events;
	add();
}

/* Every finding, worst first. */
static inline const char *causes(void)
{
	static char names[1024];
	size_t used = 0;

	diagnosis_conclude(diagnosis, &verdict);
	for (size_t i = 0; i < verdict.finding_count; i++)
		used += snprintf(names + used, sizeof(names) - used, "%s%s", i ? " " : "",
				 cause_name(verdict.findings[i].cause));
	return names;
}

/* Leaves the findings in `verdict`, and starts a new diagnosis. */
#define EXPECT(names) (assert_string_equal(causes(), names), start(NULL))
#define WORST (verdict.findings[0])
#define assert_says(text, words) assert_string_equal(strstr(text, words) ? (words) : (text), words)
#define assert_silent_on(text, words) assert_string_equal(strstr(text, words) ? (text) : "", "")
#define assert_offset(us, within_us) assert_true(llabs(WORST.offset_us - (us)) <= (within_us))
#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE(name) cmocka_unit_test_setup(name, start)
