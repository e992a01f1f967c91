#include "cli/read_flags.h"

#include <ctype.h>
#include <string.h>

#include "base/time.h"
#include "base/timestamp.h"

const char *cli_set_zone(void *field, const char *value)
{
	struct zone **zone = field;

	zone_free(*zone);
	*zone = zone_load(value);
	if (*zone)
		return NULL;
	return zone_has_data() ? "a zone such as Asia/Manila, UTC or +08:00" : ZONE_WITHOUT_DATA;
}

bool cli_read_time(const char *flag, const char *text, const struct zone *zone, int64_t *at)
{
	int64_t ago_us;

	*at = 0;
	if (!text)
		return true;
	/* An age must end in its unit, because a bare number is read as an epoch. */
	if (*text && isalpha((unsigned char)text[strlen(text) - 1]) &&
	    !cli_set_duration(&ago_us, text)) {
		*at = time_now_us(CLOCK_REALTIME) - ago_us;
		return true;
	}

	struct zone *utc = zone_load("UTC");
	enum timestamp_result result = timestamp_parse(text, strlen(text), zone ?: utc, at);

	zone_free(utc);
	if (result == TIMESTAMP_OK) {
		*at = *at ?: 1; /* 0 would leave the range open */
		return true;
	}
	cli_warn("--%s '%s' is %s; give a time such as 2026-03-01T09:30:00+08:00, or an age such "
		 "as 2h",
		 flag, text,
		 result == TIMESTAMP_AMBIGUOUS || result == TIMESTAMP_REPEATED ? "ambiguous"
									       : "not a time");
	return false;
}

bool cli_read_range(const char *since, const char *until, const struct zone *zone,
		    struct store_query *query)
{
	if (!cli_read_time("since", since, zone, &query->since_at) ||
	    !cli_read_time("until", until, zone, &query->until_at))
		return false;
	if (!since || !until || query->since_at <= query->until_at)
		return true;
	cli_warn("--since %s is after --until %s; swap them", since, until);
	return false;
}

static const char *add_name(struct store_names *names, const char *value)
{
	if (names->count == STORE_NAMES_MAX)
		return "this flag at most 64 times";
	names->all[names->count++] = value;
	return NULL;
}

const char *cli_add_path(void *field, const char *value)
{
	if (*value != '/' || value[strcspn(value, "?*")])
		return "the start of a path, such as /webhooks, with no query or wildcard";
	return add_name(field, value);
}

const char *cli_add_provider(void *field, const char *value)
{
	if (!*value || value[strcspn(value, ",")])
		return "one name, such as stripe, and repeat the flag for another";
	return add_name(field, value);
}

const char *cli_add_container(void *field, const char *value)
{
	return *value ? add_name(field, value) : "the name, pod or id of a container";
}

struct store *cli_open_store(char *const *paths, size_t count,
			     const struct store_selection *selection)
{
	if (!count) {
		cli_warn("no FILE given; name one from trace --db or trace --json, or - for stdin");
		return NULL;
	}

	struct store *store = store_open(paths, count, cli_warn);

	if (store)
		store_select(store, selection);
	return store;
}

struct store *cli_open_whole_store(char *const *paths, size_t count,
				   const struct store_selection *selection)
{
	struct store *store = cli_open_store(paths, count, selection);

	if (!store || !store_is_filtered(store))
		return store;
	cli_warn("this command needs every callback; give it the file of trace --db, which --slow "
		 "does not change, or lines written without --slow");
	store_close(store);
	return NULL;
}

void cli_close_store(struct store *store)
{
	if (store)
		store_warn_of_unmatched(store);
	store_close(store);
}
