#include "provider/senders.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "base/utf8.h"

/* Browsers send these, and HTTP libraries do not. Node's fetch does send Sec-Fetch-Mode. */
#define BROWSER_SIGNS "header:sec-fetch-site|header:upgrade-insecure-requests"

static const char *const fact_names[] = {
	[FACT_ID] = "id",
	[FACT_TYPE] = "type",
	[FACT_PAYMENT_ID] = "payment-id",
	[FACT_ORDER_ID] = "order-id",
	[FACT_PAID_AT] = "paid-at",
	[FACT_SENT_AT] = "sent-at",
	[FACT_ATTEMPT_SENT_AT] = "attempt's time",
};
ARRAY_COVERS(fact_names, FACT_COUNT);

static bool is_payment_fact(enum fact fact)
{
	return fact == FACT_PAYMENT_ID || fact == FACT_ORDER_ID;
}

/* Returns NULL, or what is wrong with the profile's entry. */
static const char *init_profile(struct sender *sender, struct wanted *wanted,
				const struct profile *profile)
{
	const char *fault = layout_init(&sender->layout, profile, wanted);

	snprintf(sender->name, sizeof(sender->name), "%s", profile->name);
	if (fault || !profile->zone)
		return fault;
	sender->zone = zone_load(profile->zone);
	return sender->zone ? NULL : "its time zone is unknown";
}

static void explain_unknown_name(const char *name, char *error, size_t size)
{
	size_t used = snprintf(error, size, "no provider is called '%s'; give its id field, or use",
			       name);

	for (size_t i = 0; i < profile_count && used < size; i++)
		used += snprintf(error + used, size - used, "%s %s", i ? "," : "",
				 profiles[i]->name);
}

static bool init_route(struct senders *senders, struct sender *sender,
		       const struct provider_route *route, char *error, size_t size)
{
	const char *fields[FACT_COUNT] = {
		[FACT_ID] = route->id,
		[FACT_TYPE] = route->type,
		[FACT_PAYMENT_ID] = route->payment_id,
		[FACT_ORDER_ID] = route->order_id,
		[FACT_PAID_AT] = route->paid_at,
		[FACT_SENT_AT] = route->sent_at,
	};

	if (route->path && route->path[0] != '/') {
		snprintf(error, size, "path '%s' can match no request; start it with /",
			 route->path);
		return false;
	}
	for (size_t i = 0; i < FACT_COUNT; i++) {
		const char *fault =
			wanted_add(senders->wanted, fields[i], true, &sender->layout.facts[i]);

		if (fault) {
			snprintf(error, size, "bad %s field '%s': %s", fact_names[i], fields[i],
				 fault);
			return false;
		}
		sender->describes_sender |= fields[i] && (route->name || !is_payment_fact(i));
	}
	sender->event_id_only = route->event_id_only;
	senders->some_keep_event_id_only |= route->event_id_only;
	if (route->zone)
		sender->zone = zone_load(route->zone);
	if (route->zone && !sender->zone) {
		snprintf(error, size, "unknown time zone '%s'; write %s", route->zone,
			 zone_has_data() ? "one like Asia/Manila or +08:00" : ZONE_WITHOUT_DATA);
		return false;
	}
	for (size_t i = 0; route->name && i < profile_count; i++)
		if (strcasecmp(route->name, profiles[i]->name) == 0)
			sender->base = &senders->all[i];
	if (route->name && !sender->base && !sender->describes_sender) {
		explain_unknown_name(route->name, error, size);
		return false;
	}

	const char *name = sender->base ? sender->base->name : route->name ? route->name : "custom";

	utf8_copy(sender->name, sizeof(sender->name), name, strlen(name));
	sender->path = memory_checked(strdup(route->path ? route->path : ""));
	return true;
}

bool senders_init(struct senders *senders, const struct provider_route *routes, size_t count,
		  char *error, size_t error_size)
{
	senders->all = memory_checked(calloc(profile_count + count, sizeof(*senders->all)));
	wanted_add(senders->wanted, BROWSER_SIGNS, false, &senders->browser_signs);
	wanted_add(senders->wanted, "header:origin", false, &senders->origin);
	for (size_t i = 0; i < profile_count; i++) {
		const char *fault =
			init_profile(&senders->all[senders->count++], senders->wanted, profiles[i]);

		if (fault) {
			snprintf(error, error_size, "the built-in profile %s is faulty: %s",
				 profiles[i]->name, fault);
			return false;
		}
	}
	for (size_t i = 0; i < count; i++) {
		const char *path = routes[i].path ? routes[i].path : "";
		const struct sender *rival = senders_route(senders, path, strlen(path));

		if (rival && strcmp(rival->path, path) == 0) {
			snprintf(error, error_size,
				 "two providers cover %s; give each a path of its own",
				 *path ? path : "every path");
			return false;
		}

		struct sender *sender = &senders->all[senders->count++];

		if (!init_route(senders, sender, &routes[i], error, error_size))
			return false;
		if (!*path)
			senders->everywhere = sender;
	}
	return true;
}

void senders_free(struct senders *senders)
{
	for (size_t i = 0; i < senders->count; i++) {
		layout_free(&senders->all[i].layout);
		zone_free(senders->all[i].zone);
		free(senders->all[i].path);
	}
	free(senders->all);
}

struct sender *senders_route(const struct senders *senders, const char *path, size_t length)
{
	struct sender *best = NULL;

	for (size_t i = 0; i < senders->count; i++) {
		struct sender *route = &senders->all[i];

		if (!route->path)
			continue;

		size_t prefix_length = strlen(route->path);

		if (prefix_length <= length && memcmp(route->path, path, prefix_length) == 0 &&
		    (!best || prefix_length > strlen(best->path)))
			best = route;
	}
	return best;
}

/* Browsers that are too old for the other signs still name the origin of a form that they post. */
static bool is_from_browser(const struct senders *senders)
{
	return wanted_is_present(senders->wanted, &senders->browser_signs) ||
	       (senders->wanted->body_source == WANTED_SOURCE_FORM &&
		wanted_is_present(senders->wanted, &senders->origin));
}

static struct sender *recognise(const struct senders *senders)
{
	bool from_browser = is_from_browser(senders);

	for (size_t i = 0; i < profile_count; i++)
		if (senders->all[i].layout.sign_sources & senders->wanted->seen_sources &&
		    layout_recognises(&senders->all[i].layout, senders->wanted, from_browser))
			return &senders->all[i];
	return NULL;
}

/* Where one request's facts come from: a route's own fields first, and then a profile's. */
struct rules {
	struct sender *named; /* gives the provider's name; NULL if none applies */
	const struct sender *own, *profile;
	const struct zone *zone;
};

static const struct wanted_field *own_fact(const struct senders *senders,
					   const struct sender *route, enum fact fact)
{
	return route ? wanted_value(senders->wanted, &route->layout.facts[fact]) : NULL;
}

static bool names_event_id(const struct sender *route)
{
	return route->layout.facts[FACT_ID].fields[0];
}

/* A shop's own pages carry order ids too, so one is no sign of a sender that has an event id. */
static bool has_any_fact(const struct senders *senders, const struct sender *route)
{
	for (size_t i = 0; i < FACT_COUNT; i++)
		if (own_fact(senders, route, i) && !(is_payment_fact(i) && names_event_id(route)))
			return true;
	return false;
}

static struct rules choose_rules(const struct senders *senders, struct sender *route)
{
	struct sender *own = senders->everywhere, *section = route == own ? NULL : route;

	if (route && (route->base || (section && section->describes_sender)))
		return (struct rules){route, route, route->base, route->zone};

	struct sender *profile = recognise(senders);
	const struct zone *zone = section ? section->zone : NULL;

	if (section && has_any_fact(senders, section))
		return (struct rules){profile ?: section, section, profile, zone};

	/* The fields given for every path apply only where no specific profile does. */
	bool is_described = profile && !profile->layout.profile->is_generic;

	if (is_described || !own || own->base || !has_any_fact(senders, own))
		return (struct rules){profile, NULL, profile, zone};
	if (profile && !own_fact(senders, own, FACT_ID))
		return (struct rules){profile, own, profile, zone};
	return (struct rules){own, own, profile, zone};
}

static const struct wanted_field *find(const struct senders *senders, const struct rules *rules,
				       enum fact fact)
{
	const struct wanted_field *field = own_fact(senders, rules->own, fact);

	if (field || !rules->profile)
		return field;
	return layout_fact(&rules->profile->layout, senders->wanted, fact);
}

/* Without --id, the flags describe no other sender, so they fill in what any sender lacks. */
static const struct wanted_field *find_id(const struct senders *senders, const struct rules *rules,
					  enum fact fact)
{
	const struct wanted_field *field = find(senders, rules, fact);
	const struct sender *flags = senders->everywhere;

	return field || !flags || names_event_id(flags) ? field : own_fact(senders, flags, fact);
}

static bool keeps_event_id_only(const struct senders *senders, const struct sender *route,
				bool knows_path)
{
	if (!knows_path)
		return senders->some_keep_event_id_only;
	return (route && route->event_id_only) ||
	       (senders->everywhere && senders->everywhere->event_id_only);
}

/* The warning names the field but not its value, which is part of a payload. */
static void warn_once(const struct senders *senders, struct sender *sender,
		      const struct wanted_field *field, enum timestamp_result result)
{
	const char *fault = "holds no time of day that hooklag can read, so it is left null";
	char message[512];

	if (result == TIMESTAMP_NO_ZONE)
		fault = "names no time zone, so such times are left null; give the sender's zone with --zone, such as --zone Asia/Manila";
	else if (result == TIMESTAMP_AMBIGUOUS)
		fault = "could have the day or the month first, so such times are left null";
	else if (result == TIMESTAMP_REPEATED)
		fault = "falls in a change of daylight saving time, so it is left null";
	if (!senders->warn || sender->warned & 1u << result)
		return;
	sender->warned |= 1u << result;
	snprintf(message, sizeof(message), "the field %.*s of a callback from %s %s",
		 (int)field->name_length, field->name, sender->name, fault);
	senders->warn(message);
}

static int64_t read_time(const struct senders *senders, const struct rules *rules, enum fact fact,
			 enum truth *zone_assumed)
{
	const struct wanted_field *field = find(senders, rules, fact);
	struct timestamp_reading time = {0};

	if (!field)
		return NUMBER_NULL;

	enum timestamp_result result = timestamp_read(field->value, field->value_length, &time);
	bool lacks_zone = result == TIMESTAMP_NO_ZONE;

	if (lacks_zone) {
		time.zone = rules->zone;
		result = timestamp_read(field->value, field->value_length, &time);
	}
	if (result == TIMESTAMP_OK && time.resolution_us <= MINUTE_US) {
		if (*zone_assumed != TRUTH_TRUE)
			*zone_assumed = lacks_zone ? TRUTH_TRUE : TRUTH_FALSE;
		return time.at;
	}
	warn_once(senders, rules->named, field,
		  result == TIMESTAMP_OK ? TIMESTAMP_INVALID : result);
	return NUMBER_NULL;
}

static void read_text(char *text, size_t size, const struct wanted_field *field)
{
	if (field)
		utf8_copy(text, size, field->value, field->value_length);
}

static void read_payment_ids(const struct senders *senders, const struct rules *rules,
			     struct provider_facts *facts)
{
	const struct wanted_field *payment = find_id(senders, rules, FACT_PAYMENT_ID);
	const char *slash =
		payment && rules->profile && rules->profile->layout.profile->payment_id_ends_link
			? memrchr(payment->value, '/', payment->value_length)
			: NULL;

	if (slash)
		utf8_copy(facts->payment_id, sizeof(facts->payment_id), slash + 1,
			  payment->value + payment->value_length - slash - 1);
	else
		read_text(facts->payment_id, sizeof(facts->payment_id), payment);
	read_text(facts->order_id, sizeof(facts->order_id), find_id(senders, rules, FACT_ORDER_ID));
}

const struct sender *senders_read(struct senders *senders, struct sender *route, bool knows_path,
				  struct provider_facts *facts)
{
	struct rules rules = choose_rules(senders, route);

	if (!rules.named)
		return NULL;
	if (!rules.zone && rules.profile)
		rules.zone = rules.profile->zone;
	if (!rules.zone && senders->everywhere)
		rules.zone = senders->everywhere->zone;

	facts->provider = rules.named->name;
	read_text(facts->event_id, sizeof(facts->event_id), find(senders, &rules, FACT_ID));
	read_text(facts->event_type, sizeof(facts->event_type), find(senders, &rules, FACT_TYPE));
	if (!keeps_event_id_only(senders, route, knows_path))
		read_payment_ids(senders, &rules, facts);
	if (rules.profile)
		facts->batch_events =
			(int64_t)layout_batch_events(&rules.profile->layout, senders->wanted);
	facts->paid_at = read_time(senders, &rules, FACT_PAID_AT, &facts->zone_assumed);
	facts->sent_at = read_time(senders, &rules, FACT_SENT_AT, &facts->zone_assumed);
	facts->attempt_sent_at =
		read_time(senders, &rules, FACT_ATTEMPT_SENT_AT, &facts->zone_assumed);
	return rules.profile ? rules.profile : rules.named;
}
