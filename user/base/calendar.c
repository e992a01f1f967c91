#include "base/calendar.h"

/* Years here start in March, which puts the leap day last and makes months 30.6 days long. */
#define EPOCH_DAY 719468

const char *const calendar_months[] = {"january",   "february", "march",    "april",
				       "may",	    "june",	"july",	    "august",
				       "september", "october",	"november", "december"};

static uint32_t year_start(uint32_t year)
{
	return year * 365 + year / 4 - year / 100 + year / 400;
}

int64_t calendar_day_number(struct date date)
{
	int month = (date.month + 9) % 12;

	return (int64_t)year_start(date.year - (date.month < 3)) + (306 * month + 5) / 10 +
	       date.day - 1 - EPOCH_DAY;
}

struct date calendar_date(int64_t day_number)
{
	uint32_t days = (uint32_t)(day_number + EPOCH_DAY);
	uint32_t year = (days + 2) * 400 / 146097;

	year -= year_start(year) > days;
	days -= year_start(year);

	uint32_t month = (10 * days + 5) / 306;

	return (struct date){(int)(year + (month >= 10)), (int)((month + 2) % 12 + 1),
			     (int)(days - (306 * month + 5) / 10 + 1)};
}
