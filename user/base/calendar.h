/* Gregorian dates and day numbers, without timegm and gmtime_r, which lock and may open files. */
#pragma once

#include <stdint.h>

struct date {
	int year, month, day;
};

/* In English and lower case, January first. */
extern const char *const calendar_months[12];

/* Days since 1970-01-01, for years 1 to 9999. */
int64_t calendar_day_number(struct date date);
struct date calendar_date(int64_t day_number);

/* Rounds down to a multiple of `unit`, below zero too. */
static inline int64_t calendar_floor(int64_t value, int64_t unit)
{
	int64_t rest = value % unit;

	return value - (rest < 0 ? rest + unit : rest);
}
