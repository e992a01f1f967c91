/* strptime would need a pattern for each spelling, and reads neither fractions nor zone names. */
#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/calendar.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "base/utf8.h"

#define TEXT_MAX 96
#define SPREADSHEET_EPOCH_DAY 25569 /* 1970-01-01, counted as spreadsheets count days */

/* A time as written, before its date's order and its zone are settled. */
struct written {
	int parts[3], widths[3]; /* the date's numbers, in their order */
	int part_count;
	int named_month;
	char separator;
	bool has_time, has_offset;
	int hour, minute, second, meridiem; /* meridiem: 'a', 'p' or 0 */
	int64_t fraction_us, resolution_us, offset_us;
};

static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
				       "friday", "saturday", "sunday"};
static const char *const fillers[] = {"t", "at", "of", "st", "nd", "rd", "th"};

static int64_t power_of_ten(size_t exponent)
{
	int64_t value = 1;

	while (exponent--)
		value *= 10;
	return value;
}

static int64_t number(const char *digits, size_t count)
{
	int64_t value = 0;

	for (size_t i = 0; i < count; i++)
		value = value * 10 + (digits[i] - '0');
	return value;
}

static size_t count_digits(const char *text)
{
	size_t count = 0;

	while (text[count] >= '0' && text[count] <= '9')
		count++;
	return count;
}

/* Reads digits that follow a decimal mark, as a share of `unit_us`. */
static const char *take_fraction(const char *text, int64_t unit_us, int64_t *value_us,
				 int64_t *resolution_us)
{
	*value_us = 0;
	*resolution_us = unit_us;
	if ((*text != '.' && *text != ',') || !isdigit((unsigned char)text[1]))
		return text;

	size_t count = count_digits(++text), used = count < 12 ? count : 12;

	*value_us = (int64_t)((__int128)number(text, used) * unit_us / power_of_ten(used));
	*resolution_us = unit_us / power_of_ten(used) ?: 1;
	return text + count;
}

static const char *take_time(const char *text, struct written *time)
{
	int *const fields[] = {&time->hour, &time->minute, &time->second};
	size_t run = count_digits(text), count = 0;
	char separator = text[run];

	if (time->has_time)
		return NULL;
	if (run == 4 || run == 6) {
		for (; count < run / 2; count++, text += 2)
			*fields[count] = (int)number(text, 2);
	} else if (run <= 2) {
		*fields[count++] = (int)number(text, run);
		text += run;
		while (count < 3 && (separator == ':' || separator == '.') && *text == separator &&
		       count_digits(text + 1) == 2) {
			*fields[count++] = (int)number(text + 1, 2);
			text += 3;
		}
	}
	if (count < 2)
		return NULL;
	time->has_time = true;
	time->resolution_us = MINUTE_US;
	return count < 3 ? text
			 : take_fraction(text, SECOND_US, &time->fraction_us, &time->resolution_us);
}

static const char *take_offset(const char *text, struct written *time)
{
	int sign = *text++ == '-' ? -1 : 1;
	size_t run = count_digits(text);

	if (run < 1 || run > 4 || time->offset_us)
		return NULL;

	int64_t hours = number(text, run > 2 ? run - 2 : run);
	int64_t minutes = run > 2 ? number(text + run - 2, 2) : 0;

	text += run;
	if (run <= 2 && *text == ':' && count_digits(text + 1) == 2) {
		minutes = number(text + 1, 2);
		text += 3;
	}
	time->has_offset = true;
	time->offset_us = sign * (hours * HOUR_US + minutes * MINUTE_US);
	return hours < 24 && minutes < 60 ? text : NULL;
}

static bool add_part(struct written *time, const char *digits, size_t count)
{
	if (time->part_count == 3 || count > 4)
		return false;
	time->widths[time->part_count] = (int)count;
	time->parts[time->part_count++] = (int)number(digits, count);
	return true;
}

static const char *take_number(const char *text, struct written *time)
{
	size_t run = count_digits(text);

	if (run >= 8 && !time->part_count) {
		add_part(time, text, 4);
		add_part(time, text + 4, 2);
		add_part(time, text + 6, 2);
		return text + 8;
	}
	/* 14/Mar/2026:16:59:59, as web servers log it. */
	if (run == 4 && text[run] == ':')
		return add_part(time, text, run) ? text + run + 1 : NULL;
	if (text[run] == ':' || time->part_count + !!time->named_month == 3)
		return take_time(text, time);
	if (!time->part_count)
		time->separator = text[run];
	return add_part(time, text, run) ? text + run : NULL;
}

/* The place, from 1, of the name that starts with these three letters or more; else 0. */
static int find_name(const char *const *names, size_t count, const char *word, size_t length)
{
	for (size_t i = 0; length >= 3 && i < count; i++)
		if (!strncmp(names[i], word, length))
			return (int)i + 1;
	return 0;
}

static bool is_word(const char *name, const char *word, size_t length)
{
	return !strncmp(name, word, length) && !name[length];
}

static const char *take_word(const char *text, struct written *time)
{
	size_t length = 0;

	while (islower((unsigned char)text[length]))
		length++;
	for (size_t i = 0; i < ARRAY_SIZE(fillers); i++)
		if (is_word(fillers[i], text, length))
			return text + length;
	if (time->has_time && (*text == 'a' || *text == 'p') &&
	    (!strncmp(text + 1, ".m", 2) || (length == 2 && text[1] == 'm'))) {
		time->meridiem = (unsigned char)*text;
		return text + (length == 2 ? 2 : 3);
	}

	int offsets_s[ZONE_MEANINGS_MAX];
	size_t meanings = zone_abbreviation(text, length, offsets_s);

	/* A time whose abbreviation names several zones, as CST does, counts as naming none. */
	if (meanings == 1 && !time->has_offset) {
		time->offset_us = offsets_s[0] * SECOND_US;
		time->has_offset = true;
	}
	if (meanings || find_name(weekdays, ARRAY_SIZE(weekdays), text, length))
		return text + length;
	if (time->named_month)
		return NULL;
	time->named_month = find_name(calendar_months, ARRAY_SIZE(calendar_months), text, length);
	return time->named_month ? text + length : NULL;
}

static bool take_all(const char *text, struct written *time)
{
	while (text && *text) {
		if (isdigit((unsigned char)*text))
			text = take_number(text, time);
		else if (islower((unsigned char)*text))
			text = take_word(text, time);
		else if (time->has_time && (*text == '+' || *text == '-'))
			text = take_offset(text, time);
		else if (time->has_offset && (*text == '(' || *text == '['))
			return true; /* the zone's name, after its offset */
		else
			text = strchr(" ,./-_()", *text) ? text + 1 : NULL;
	}
	return text;
}

static enum timestamp_result settle_date(const struct written *time,
					 struct timestamp_reading *reading, struct date *date)
{
	const int *part = time->parts;
	int last = time->part_count - 1;
	bool year_first = time->widths[0] == 4;

	if (time->part_count + !!time->named_month != 3 ||
	    (!year_first && time->widths[last] != 2 && time->widths[last] != 4))
		return TIMESTAMP_INVALID;
	date->year = year_first ? part[0] : part[last] + (time->widths[last] == 2 ? 2000 : 0);
	if (time->named_month || year_first) {
		date->month = time->named_month ?: part[1];
		date->day = part[year_first ? last : 0];
		return TIMESTAMP_OK;
	}

	enum date_order order = reading->order;

	/* 26-03-01 may as well start with its year. */
	if (!order && time->separator == '-' && time->widths[last] == 2)
		return TIMESTAMP_AMBIGUOUS;
	if (part[0] > 12)
		reading->proven_order = DATE_ORDER_DAY_FIRST;
	else if (part[1] > 12)
		reading->proven_order = DATE_ORDER_MONTH_FIRST;
	if (!order)
		order = reading->proven_order;
	/* No country puts the month first and writes dots. */
	if (!order && (time->separator == '.' || part[0] == part[1]))
		order = DATE_ORDER_DAY_FIRST;
	date->day = part[order == DATE_ORDER_MONTH_FIRST];
	date->month = part[order != DATE_ORDER_MONTH_FIRST];
	return order ? TIMESTAMP_OK : TIMESTAMP_AMBIGUOUS;
}

static enum timestamp_result settle_zone(int64_t local_at, struct timestamp_reading *reading)
{
	const struct zone *zone = reading->zone;

	if (!zone)
		return TIMESTAMP_NO_ZONE;

	int64_t before_us = zone_offset_s(zone, local_at - DAY_US) * SECOND_US;
	int64_t after_us = zone_offset_s(zone, local_at + DAY_US) * SECOND_US;
	bool is_before = zone_offset_s(zone, local_at - before_us) * SECOND_US == before_us;
	bool is_after = zone_offset_s(zone, local_at - after_us) * SECOND_US == after_us;

	if (before_us != after_us && is_before == is_after)
		return TIMESTAMP_REPEATED;
	reading->at = local_at - (is_before ? before_us : after_us);
	return TIMESTAMP_OK;
}

static bool is_date(struct date date)
{
	return date.year >= 1900 && date.month >= 1 && date.month <= 12 && date.day >= 1 &&
	       (date.day <= 28 || calendar_date(calendar_day_number(date)).day == date.day);
}

static enum timestamp_result read_calendar(const char *text, struct timestamp_reading *reading)
{
	struct written time = {.resolution_us = DAY_US};
	struct date date;

	if (!take_all(text, &time))
		return TIMESTAMP_INVALID;

	enum timestamp_result result = settle_date(&time, reading, &date);

	if (result != TIMESTAMP_OK)
		return result;
	if (!is_date(date) || time.hour > (time.meridiem ? 12 : 23) || time.minute > 59 ||
	    time.second > 60)
		return TIMESTAMP_INVALID;
	if (time.meridiem)
		time.hour = time.hour % 12 + (time.meridiem == 'p' ? 12 : 0);

	int64_t local_at = calendar_day_number(date) * DAY_US + time.hour * HOUR_US +
			   time.minute * MINUTE_US + time.second * SECOND_US + time.fraction_us;

	reading->resolution_us = time.resolution_us;
	reading->at = local_at - time.offset_us;
	return time.has_offset ? TIMESTAMP_OK : settle_zone(local_at, reading);
}

/* Removes the separators of 1,772,357,400, and leaves any other text alone. */
static void ungroup(char *text)
{
	size_t lead = count_digits(text), groups = 0;
	char separator = text[lead], *rest = text + lead;

	if (lead < 1 || lead > 3 || !separator || !strchr(",. '", separator))
		return;
	for (; *rest == separator && count_digits(rest + 1) == 3; rest += 4)
		groups++;
	if (groups < 3)
		return;
	for (size_t i = 0; i < groups; i++)
		memmove(text + lead + 3 * i, text + lead + 4 * i + 1, 3);
	memmove(text + lead + 3 * groups, rest, strlen(rest) + 1);
}

/* Rewrites 1.7723574e+09 with its digits in place. False if it has lost whole seconds. */
static bool expand_exponent(char *text)
{
	if (count_digits(text) != 1 || (text[1] != '.' && text[1] != ','))
		return true;

	size_t decimals = count_digits(text + 2);
	const char *mark = text + 2 + decimals;

	if (*mark != 'e')
		return true;

	char *end;
	unsigned long exponent = strtoul(mark + 1, &end, 10);

	if (*end || exponent < 9 || exponent > 18)
		return true;
	/* 20260301093000 needs all of its digits; an epoch needs ten. */
	if (decimals < (exponent == 13 ? 13 : 9))
		return false;
	memmove(text + 1, text + 2, decimals);
	if (decimals < exponent)
		memset(text + 1 + decimals, '0', exponent - decimals);
	text[1 + exponent] = '\0';
	return true;
}

static bool is_number(const char *text)
{
	text += count_digits(text);
	if (*text == '.' || *text == ',')
		text += 1 + count_digits(text + 1);
	return !*text;
}

static enum timestamp_result read_number(const char *text, struct timestamp_reading *reading)
{
	size_t run = count_digits(text);
	int64_t fraction_us;

	if (run == 5 && text[run] && *text >= '3' && *text <= '7') {
		take_fraction(text + run, DAY_US, &fraction_us, &reading->resolution_us);
		fraction_us = calendar_floor(fraction_us + 500, 1000);
		return settle_zone((number(text, run) - SPREADSHEET_EPOCH_DAY) * DAY_US +
					   fraction_us,
				   reading);
	}
	if (run != 10 && run != 13 && run != 16 && run != 19)
		return read_calendar(text, reading);

	size_t used = run < 16 ? run : 16;
	int64_t unit_us = power_of_ten(16 - used);

	take_fraction(text + run, unit_us, &fraction_us, &reading->resolution_us);
	reading->at = number(text, used) * unit_us + fraction_us;
	return *text == '0' ? TIMESTAMP_INVALID : TIMESTAMP_OK;
}

/* The ASCII separator that an odd space or a unit, as in 2026年3月1日 9时, stands for; or 0. */
static uint32_t plain_form(uint32_t character)
{
	static const uint32_t forms[][2] = {
		{'\t', ' '},   {'\r', ' '},  {'\n', ' '},  {0xa0, ' '},	 {0x202f, ' '},
		{0x2009, ' '}, {U'年', ' '}, {U'月', ' '}, {U'日', ' '}, {U'时', ':'},
		{U'時', ':'},  {U'分', ':'}, {U'秒', ' '}, {U'：', ':'}};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (forms[i][0] == character)
			return forms[i][1];
	return 0;
}

/* Copies the text trimmed, in lower case and as ASCII. False if it cannot be a time. */
static bool simplify(char out[TEXT_MAX], const char *text, size_t length)
{
	size_t used = 0;

	for (size_t i = 0; i < length;) {
		uint32_t character = (unsigned char)text[i];

		i += character < 0x80 ? 1 : utf8_decode(text + i, length - i, &character);
		if (character < ' ' || character >= 0x80)
			character = plain_form(character);
		if (!character || used + 1 == TEXT_MAX)
			return false;
		if (used || (character != ' ' && character != '\''))
			out[used++] = (char)(character - 'A' < 26 ? character | 0x20 : character);
	}
	while (used && out[used - 1] == ' ')
		used--;
	out[used] = '\0';
	return used;
}

enum timestamp_result timestamp_read(const char *text, size_t length,
				     struct timestamp_reading *reading)
{
	char plain[TEXT_MAX] = "";

	reading->proven_order = DATE_ORDER_UNKNOWN;
	if (!simplify(plain, text, length))
		return TIMESTAMP_INVALID;
	ungroup(plain);
	if (!expand_exponent(plain))
		return TIMESTAMP_ROUNDED;
	return is_number(plain) ? read_number(plain, reading) : read_calendar(plain, reading);
}

/* Stored records hold millions of times in the one form that timestamp_put writes. */
static bool read_own_form(const char *text, size_t length, int64_t *at)
{
	static const char form[] = "9999-99-99T99:99:99.999999+00:00";
	unsigned wrong = 0;

	if (length != TIMESTAMP_LENGTH)
		return false;
	for (size_t i = 0; i < TIMESTAMP_LENGTH; i++)
		wrong |= form[i] == '9' ? (unsigned char)(text[i] - '0') > 9 : text[i] != form[i];
	if (wrong)
		return false;

	struct date date = {(int)number(text, 4), (int)number(text + 5, 2),
			    (int)number(text + 8, 2)};
	int64_t hour = number(text + 11, 2), minute = number(text + 14, 2);
	int64_t second = number(text + 17, 2);

	if (!is_date(date) || hour > 23 || minute > 59 || second > 59)
		return false;
	*at = calendar_day_number(date) * DAY_US + hour * HOUR_US + minute * MINUTE_US +
	      second * SECOND_US + number(text + 20, 6);
	return true;
}

enum timestamp_result timestamp_parse(const char *text, size_t length, const struct zone *zone,
				      int64_t *at)
{
	if (read_own_form(text, length, at))
		return TIMESTAMP_OK;

	struct timestamp_reading reading = {.zone = zone};
	enum timestamp_result result = timestamp_read(text, length, &reading);

	if (result == TIMESTAMP_OK)
		*at = reading.at;
	return result;
}
