#include "base/zone.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"

#define CHANGES_MAX 640
#define LAST_S 4102444800LL  /* 2100 */
#define STRIDE_S (6 * 86400) /* no zone has changed its offset twice within this */

struct zone {
	size_t count;
	struct {
		int64_t from_s;
		int offset_s;
	} changes[CHANGES_MAX];
};

static bool parse_fixed(const char *name, int *offset_s)
{
	int hours, minutes = 0;

	if (!strcasecmp(name, "Z"))
		name++;
	else if (!strncasecmp(name, "UTC", 3) || !strncasecmp(name, "GMT", 3))
		name += 3;
	else if (!*name)
		return false;
	*offset_s = 0;
	if (!*name)
		return true;
	if (*name != '+' && *name != '-')
		return false;

	char *end;
	size_t digits = strspn(name + 1, "0123456789");

	if (digits < 1 || digits > 4)
		return false;
	hours = (int)strtol(name + 1, &end, 10);
	if (digits > 2) {
		minutes = hours % 100;
		hours /= 100;
	} else if (*end == ':' && strspn(end + 1, "0123456789") == 2) {
		minutes = (int)strtol(end + 1, &end, 10);
	}
	*offset_s = (*name == '-' ? -60 : 60) * (hours * 60 + minutes);
	return !*end && hours <= 14 && minutes < 60;
}

static const char *data_directory(void)
{
	const char *directory = getenv("TZDIR");

	return directory && *directory ? directory : "/usr/share/zoneinfo";
}

/* The C library silently treats an unknown zone as UTC, so look for the zone's file first. */
static bool is_installed(const char *name)
{
	char path[512], magic[4];

	if (!isalpha((unsigned char)*name) || strstr(name, ".."))
		return false;
	snprintf(path, sizeof(path), "%s/%s", data_directory(), name);

	FILE *file = fopen(path, "re");
	bool found = file && fread(magic, sizeof(magic), 1, file) && !memcmp(magic, "TZif", 4);

	if (file)
		fclose(file);
	return found;
}

static int local_offset_s(time_t at_s)
{
	struct tm civil;

	return localtime_r(&at_s, &civil) ? (int)civil.tm_gmtoff : 0;
}

static void sample_changes(struct zone *zone)
{
	int offset_s = local_offset_s(0);

	zone->changes[0].offset_s = offset_s;
	for (int64_t at_s = 0; at_s < LAST_S && zone->count < CHANGES_MAX; at_s += STRIDE_S) {
		int64_t before_s = at_s, after_s = at_s + STRIDE_S;

		if (local_offset_s(after_s) == offset_s)
			continue;
		while (after_s - before_s > 1) {
			int64_t middle_s = (before_s + after_s) / 2;

			*(local_offset_s(middle_s) == offset_s ? &before_s : &after_s) = middle_s;
		}
		offset_s = local_offset_s(after_s);
		zone->changes[zone->count].from_s = after_s;
		zone->changes[zone->count++].offset_s = offset_s;
	}
}

static void sample_named(struct zone *zone, const char *name)
{
	const char *current = getenv("TZ");
	char *saved = current ? memory_checked(strdup(current)) : NULL;

	if (name)
		setenv("TZ", name, 1);
	tzset();
	sample_changes(zone);
	if (saved)
		setenv("TZ", saved, 1);
	else
		unsetenv("TZ");
	tzset();
	free(saved);
}

struct zone *zone_fixed(int offset_s)
{
	struct zone *zone = memory_checked(calloc(1, sizeof(*zone)));

	zone->count = 1;
	zone->changes[0].offset_s = offset_s;
	return zone;
}

struct zone *zone_load(const char *name)
{
	struct zone *zone = zone_fixed(0);

	if (name && parse_fixed(name, &zone->changes[0].offset_s))
		return zone;
	if (name && !is_installed(name)) {
		free(zone);
		return NULL;
	}
	sample_named(zone, name);
	return zone;
}

bool zone_is_place(const char *name)
{
	static const char *const areas[] = {"Africa/", "America/",  "Antarctica/", "Arctic/",
					    "Asia/",   "Atlantic/", "Australia/",  "Brazil/",
					    "Canada/", "Chile/",    "Etc/",	   "Europe/",
					    "Indian/", "Mexico/",   "Pacific/",	   "US/"};

	for (size_t i = 0; i < ARRAY_SIZE(areas); i++)
		if (!strncasecmp(name, areas[i], strlen(areas[i])))
			return true;
	return false;
}

bool zone_has_data(void)
{
	/* A host may have kept only UTC, or only its own zone. */
	return is_installed("Asia/Manila") && is_installed("America/New_York");
}

void zone_free(struct zone *zone)
{
	free(zone);
}

int zone_offset_s(const struct zone *zone, int64_t at)
{
	if (!zone)
		return 0;

	size_t low = 0, high = zone->count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(zone->changes[middle].from_s <= at / SECOND_US ? &low : &high) = middle;
	}
	return zone->changes[low].offset_s;
}

size_t zone_abbreviation(const char *word, size_t length, int offsets_s[ZONE_MEANINGS_MAX])
{
	/* Hours east of UTC. No abbreviation with several meanings has 0 among them. */
	static const struct {
		char word[5];
		float hours[ZONE_MEANINGS_MAX];
	} words[] = {
		{"Z", {0}},	   {"UT", {0}},		 {"UTC", {0}},		{"GMT", {0}},
		{"WET", {0}},	   {"WEST", {1}},	 {"CET", {1}},		{"CEST", {2}},
		{"MEZ", {1}},	   {"MESZ", {2}},	 {"EET", {2}},		{"EEST", {3}},
		{"SAST", {2}},	   {"MSK", {3}},	 {"WIB", {7}},		{"ICT", {7}},
		{"PHT", {8}},	   {"SGT", {8}},	 {"HKT", {8}},		{"MYT", {8}},
		{"AWST", {8}},	   {"JST", {9}},	 {"KST", {9}},		{"ACST", {9.5F}},
		{"ACDT", {10.5F}}, {"AEST", {10}},	 {"AEDT", {11}},	{"NZST", {12}},
		{"NZDT", {13}},	   {"BRT", {-3}},	 {"EDT", {-4}},		{"EST", {-5}},
		{"CDT", {-5}},	   {"MDT", {-6}},	 {"MST", {-7}},		{"PDT", {-7}},
		{"AKDT", {-8}},	   {"AKST", {-9}},	 {"HST", {-10}},	{"PST", {-8, 8}},
		{"BST", {1, 6}},   {"CST", {-6, 8, -5}}, {"IST", {5.5F, 1, 2}},
	};
	size_t count = 0;

	for (size_t i = 0; !count && length < sizeof(words->word) && i < ARRAY_SIZE(words); i++) {
		if (words[i].word[length] || strncasecmp(words[i].word, word, length) != 0 ||
		    !length)
			continue;
		for (; count < ZONE_MEANINGS_MAX && (!count || words[i].hours[count]); count++)
			offsets_s[count] = (int)(words[i].hours[count] * 3600);
	}
	return count;
}
