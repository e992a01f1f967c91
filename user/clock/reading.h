/* What the kernel says of its clock, and the state that follows from it. */
#pragma once

#include <stdint.h>
#include <sys/timex.h>
#include <time.h>

#include "record/judge.h"
#include "record/record.h"

#define CLOCK_DEFAULT_MAX_OFFSET_US JUDGE_MAX_OFFSET_US

/* Makes a clock record with the time and adjtimex's fields, which stay null if it is forbidden. */
void clock_read(struct record *record, const char *host);
void clock_take_timex(struct clock_record *clock, const struct timex *timex);

/* Only a measured offset makes a clock `ok` or `drifted`; the kernel's own offset never does. */
enum clock_state clock_judge(const struct clock_record *clock, int64_t max_offset_us);
