#include "bill/times.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/time.h"

#define WORDS_MAX 64
#define SERIAL_MAX 100000 /* in 2173; a larger number is an epoch, or a date's own digits */
#define DATE_LENGTH 10
#define DIGITS "0123456789"

/* What a column of zones says, and each zone that it may mean. */
struct zone_word {
	char word[SHEET_CELL_SIZE];
	struct zone *zones[ZONE_MEANINGS_MAX];
	size_t count;
};

struct bill_times {
	const struct bill_choice *choice;
	const struct bill_options *options;
	const struct sheet_header *header;
	struct zone *layout_zone, *title_zones[USE_COUNT];
	bool has_unknown_zone[USE_COUNT]; /* in its title */
	bool has_zone_data;
	struct zone_word words[WORDS_MAX];
	size_t word_count;
	enum date_order order;
	bool has_sought_order;
	struct sheet_row row;
};

static const enum column_use time_uses[] = {USE_TIME, USE_PAID_AT, USE_VISIBLE_AT};

struct bill_times *bill_times_begin(const struct bill_choice *choice,
				    const struct bill_options *options)
{
	struct bill_times *times = memory_checked(calloc(1, sizeof(*times)));

	times->choice = choice;
	times->options = options;
	times->order = options->order;
	times->has_zone_data = zone_has_data();
	times->layout_zone = choice->layout->zone ? zone_load(choice->layout->zone) : NULL;
	return times;
}

static void warn_of_unknown_zone(const struct bill_times *times, const char *name)
{
	if (times->options->zone)
		times->options->complain(
			"warning: %s names the unknown zone '%s'%s; it is read as that of --zone",
			times->header->body.table->name, TEXT_SAFE(name),
			zone_is_place(name) && !times->has_zone_data ? " (this host lacks tzdata)"
								     : "");
}

static void read_title_zone(struct bill_times *times, enum column_use use)
{
	char name[SHEET_CELL_SIZE];
	bool is_named = sheet_title_zone(times->header->titles[use], name);

	zone_free(times->title_zones[use]);
	times->title_zones[use] = is_named ? zone_load(name) : NULL;
	/* Any other note with a slash, such as (dd/mm/yyyy), is no zone. */
	times->has_unknown_zone[use] = is_named && !times->title_zones[use] && zone_is_place(name);
	if (times->has_unknown_zone[use])
		warn_of_unknown_zone(times, name);
}

void bill_times_enter(struct bill_times *times, const struct sheet_header *header)
{
	times->header = header;
	for (size_t i = 0; i < ARRAY_SIZE(time_uses); i++)
		read_title_zone(times, time_uses[i]);
}

void bill_times_end(struct bill_times *times)
{
	for (int use = 0; use < USE_COUNT; use++)
		zone_free(times->title_zones[use]);
	for (size_t i = 0; i < times->word_count; i++)
		for (size_t j = 0; j < times->words[i].count; j++)
			zone_free(times->words[i].zones[j]);
	zone_free(times->layout_zone);
	free(times);
}

static bool may_start_with_day(const char *text)
{
	return strspn(text, DIGITS) < 4;
}

struct order_search {
	const struct sheet_header *header;
	enum date_order order;
};

static bool find_order(void *context, const struct sheet_row *row)
{
	struct order_search *search = context;

	for (size_t i = 0; i < ARRAY_SIZE(time_uses) && !search->order; i++) {
		const char *cell = sheet_cell(row, search->header->indexes[time_uses[i]]);
		struct timestamp_reading reading = {0};

		if (may_start_with_day(cell))
			timestamp_read(cell, strlen(cell), &reading);
		search->order = reading.proven_order;
	}
	return !search->order;
}

/* Looks for a date such as 25/12/2026, which shows how to read every 01/02/2026 in the file. */
static void seek_order(struct bill_times *times)
{
	struct order_search search = {0};

	for (size_t i = 0; i < times->choice->header_count && !search.order; i++) {
		search.header = &times->choice->headers[i];
		sheet_scan(&search.header->body, &times->row, find_order, &search);
	}
	times->order = search.order ?: times->choice->layout->order;
	times->has_sought_order = true;
}

/* NULL if the file has named too many. */
static const struct zone_word *find_word(struct bill_times *times, const char *text)
{
	for (size_t i = 0; i < times->word_count; i++)
		if (!strcmp(times->words[i].word, text))
			return &times->words[i];
	if (times->word_count == WORDS_MAX)
		return NULL;

	const struct bill_layout *layout = times->choice->layout;
	struct zone_word *word = &times->words[times->word_count++];
	bool is_own = layout->own_word && !strcasecmp(text, layout->own_word);
	int offsets_s[ZONE_MEANINGS_MAX];

	snprintf(word->word, sizeof(word->word), "%s", text);
	word->count = is_own ? 0 : zone_abbreviation(text, strlen(text), offsets_s);
	for (size_t i = 0; i < word->count; i++)
		word->zones[i] = zone_fixed(offsets_s[i]);
	if (!word->count && (word->zones[0] = zone_load(is_own ? layout->zone : text)))
		word->count = 1;
	if (!word->count)
		warn_of_unknown_zone(times, text);
	return word;
}

/* In a workbook, a time is a number of days. This spells one out, and leaves other text alone. */
static const char *spell(const struct bill_times *times, const char *cell, char out[TIMESTAMP_SIZE],
			 bool *is_whole)
{
	int epoch_serial = times->header->body.table->epoch_serial;
	char *end;
	double days = epoch_serial ? strtod(cell, &end) : -1;

	if (!(days >= 0 && days < SERIAL_MAX) || end == cell || *end)
		return cell;

	int64_t at = llround(days * (DAY_US / 1000.0)) * 1000 - epoch_serial * DAY_US;

	/* The cell's format is not read, so whole minutes count as having no seconds. */
	timestamp_format(out, at, NULL);
	out[at % SECOND_US   ? sizeof("2026-03-01T09:30:00.250") - 1
	    : at % MINUTE_US ? sizeof("2026-03-01T09:30:00") - 1
			     : sizeof("2026-03-01T09:30") - 1] = '\0';
	*is_whole = at % DAY_US == 0;
	return days < 1 ? out + DATE_LENGTH + 1 : out;
}

static enum timestamp_result read_in(const struct zone *zone, const char *text,
				     struct timestamp_reading *reading)
{
	reading->zone = zone;
	return timestamp_read(text, strlen(text), reading);
}

/* Of an abbreviation's meanings, --zone chooses the one that its own clocks had at that time. */
static enum timestamp_result read_by_word(struct bill_times *times, const char *cell,
					  const char *text, struct timestamp_reading *reading)
{
	const struct zone_word *word =
		find_word(times, sheet_fold((char[SHEET_CELL_SIZE]){0}, cell));
	const struct zone *given = times->options->zone;

	if (word && word->count < 2)
		return read_in(word->count ? word->zones[0] : given, text, reading);
	for (size_t i = 0; word && given && i < word->count; i++)
		if (read_in(word->zones[i], text, reading) == TIMESTAMP_OK &&
		    zone_offset_s(given, reading->at) == zone_offset_s(word->zones[i], reading->at))
			return TIMESTAMP_OK;
	return read_in(NULL, text, reading);
}

static const struct zone *zone_of(const struct bill_times *times, enum column_use use)
{
	const struct zone *own = times->choice->layout->own_word ? NULL : times->layout_zone;

	if (times->has_unknown_zone[use])
		return times->options->zone;
	return times->title_zones[use] ?: own ?: times->options->zone;
}

struct bill_time bill_read_time(struct bill_times *times, const char *const cells[USE_COUNT],
				enum column_use use)
{
	static const char *const faults[] = {
		[TIMESTAMP_INVALID] = "is not a time; write it like 2026-03-01 09:30:00+08:00",
		[TIMESTAMP_NO_ZONE] = "names no time zone; give it, as in --zone Asia/Manila",
		[TIMESTAMP_AMBIGUOUS] = "is an ambiguous date; give --date-order dmy or mdy",
		[TIMESTAMP_REPEATED] =
			"is ambiguous: the zone's clocks changed then; add its offset",
		[TIMESTAMP_ROUNDED] = "was rounded by a spreadsheet; use the original export",
	};
	ARRAY_COVERS(faults, TIMESTAMP_RESULT_COUNT);
	char date[TIMESTAMP_SIZE], time_of_day[TIMESTAMP_SIZE], joined[2 * SHEET_CELL_SIZE];
	struct bill_time time = {.use = use};
	const char *text = spell(times, cells[use], date, &time.is_whole_serial);

	if (*cells[USE_TIME_OF_DAY]) {
		snprintf(joined, sizeof(joined), "%.*s %s",
			 text == date ? DATE_LENGTH : SHEET_CELL_SIZE, text,
			 spell(times, cells[USE_TIME_OF_DAY], time_of_day, &(bool){0}));
		text = joined;
		time.is_whole_serial = false;
	}
	if (!times->order && !times->has_sought_order && may_start_with_day(text))
		seek_order(times);

	struct timestamp_reading reading = {.order = times->order};
	enum timestamp_result result =
		*cells[USE_ZONE] ? read_by_word(times, cells[USE_ZONE], text, &reading)
				 : read_in(zone_of(times, use), text, &reading);

	time.at = reading.at;
	time.resolution_us = reading.resolution_us;
	time.fault = faults[result];
	if (result && reading.proven_order && reading.proven_order != times->order) {
		time.fault = "has day and month the other way round from the other dates, or from "
			     "--date-order; use the original export";
	} else if (result == TIMESTAMP_NO_ZONE && times->word_count == WORDS_MAX) {
		time.use = USE_ZONE;
		time.fault = "is one of over 64 zones in the file; export it in one";
	} else if (result == TIMESTAMP_NO_ZONE && !times->has_zone_data) {
		time.use = *cells[USE_ZONE] ? USE_ZONE : use;
		time.fault = "needs --zone; give " ZONE_WITHOUT_DATA;
	} else if (result == TIMESTAMP_NO_ZONE && *cells[USE_ZONE]) {
		time.use = USE_ZONE;
		time.fault =
			"is ambiguous, or unknown; give the zone that it stands for, as in --zone "
			"Asia/Kolkata";
	} else if (result == TIMESTAMP_NO_ZONE && times->has_unknown_zone[use]) {
		time.fault =
			"is under a header whose zone is unknown; give it, as in --zone Asia/Manila";
	}
	return time;
}
