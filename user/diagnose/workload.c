#include "diagnose/workload.h"

#include <string.h>
#include <xxhash.h>

#include "base/array.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define HEX DIGITS "abcdef"
/* Kubernetes leaves the vowels out of the names that it makes up. */
#define RANDOM DIGITS "bcdfghjklmnpqrstvwxz"
#define RANDOM_LENGTH 5
/* A longer name is cut, so that its random end follows no hyphen. */
#define POD_LENGTH_MAX 63
#define TASK_ID_LENGTH_MIN 20
#define WORD_LENGTH_MIN 3
#define SHORT_ID_LENGTH 12

/* What follows the last separator in the first `length` bytes of a name. */
struct part {
	const char *text;
	size_t length;
	size_t rest; /* the length of what is before that separator; 0 if there is none */
};

static struct part last_part(const char *name, size_t length)
{
	size_t start = length;

	while (start && !strchr("-_.", name[start - 1]))
		start--;
	return (struct part){name + start, length - start, start ? start - 1 : 0};
}

static size_t count_of(struct part part, const char *characters)
{
	size_t count = 0;

	for (size_t i = 0; i < part.length; i++)
		count += strchr(characters, part.text[i]) != NULL;
	return count;
}

static bool is_hash(struct part part)
{
	return part.length >= 4 && count_of(part, HEX) == part.length &&
	       (count_of(part, DIGITS) || count_of(part, RANDOM) == part.length);
}

static bool is_version(struct part part)
{
	static const char *const words[] = {"blue", "green", "canary", "stable", "old", "new"};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strlen(words[i]) == part.length && !memcmp(words[i], part.text, part.length))
			return true;
	return part.length > 1 && *part.text == 'v' && count_of(part, DIGITS) == part.length - 1;
}

static bool is_serial(struct part part)
{
	size_t digits = count_of(part, DIGITS);

	return part.length == 1 || digits == part.length || is_hash(part) ||
	       (digits && part.length >= TASK_ID_LENGTH_MIN);
}

static size_t without_digits(const char *name, size_t length)
{
	while (length > 1 && strchr(DIGITS, name[length - 1]))
		length--;
	return length;
}

/* "pay-7d9f8c6b5-x2k9z" of a Deployment, "pay-x2k9z" of a DaemonSet, "pay-0" of a StatefulSet. */
static size_t trim_pod(const char *name)
{
	size_t length = strlen(name);
	struct part last = last_part(name, length), before = last_part(name, last.rest);

	if (length == POD_LENGTH_MAX && last.length > RANDOM_LENGTH)
		return length - RANDOM_LENGTH;
	if (last.rest && (is_serial(last) || (before.rest && is_hash(before)) ||
			  (count_of(last, RANDOM) == last.length &&
			   (last.length == RANDOM_LENGTH || count_of(last, DIGITS)))))
		return last.rest;
	return is_version(last) ? length : without_digits(name, length);
}

/* Compose's "shop-app-1", Swarm's "shop_app.1.TASK", Nomad's "app-UUID", or "app1". */
static size_t trim_container(const char *name)
{
	size_t whole = strlen(name), length = whole;
	struct part last = last_part(name, length);

	for (; last.rest && is_serial(last); last = last_part(name, length))
		length = last.rest;
	return length < whole || is_version(last) ? length : without_digits(name, length);
}

static uint64_t hash_text(const char *text, size_t length, uint64_t seed)
{
	return XXH3_64bits_withSeed(text, length, seed);
}

bool workload_is_only_an_id(const struct container *container)
{
	const char *name = container->name;

	return !strcmp(name, container->id) ||
	       (strlen(name) == SHORT_ID_LENGTH && !name[strspn(name, HEX)]);
}

/* Docker and Podman make up an adjective and a surname, such as "quirky_noether". */
static bool may_be_made_up(const char *name)
{
	struct part last = last_part(name, strlen(name));

	return last.rest >= WORD_LENGTH_MIN && strspn(name, LETTERS) == last.rest &&
	       name[last.rest] == '_' && last.length > 1 &&
	       count_of(last, LETTERS) == last.length && !is_version(last);
}

struct workload workload_of(const struct container *container)
{
	const char *name = workload_name(container);
	bool is_pod = *container->pod;

	if (!is_pod && (workload_is_only_an_id(container) || may_be_made_up(name)))
		return (struct workload){.is_nameless = true};

	size_t revision = is_pod ? trim_pod(name) : trim_container(name), stem = revision;
	struct part last = last_part(name, stem);
	uint64_t seed = hash_text(container->pod_namespace, strlen(container->pod_namespace), 0);
	size_t deployment = is_pod && is_hash(last) ? last.rest : 0;

	stem = deployment ?: stem;
	last = last_part(name, stem);
	if (last.rest && is_version(last))
		stem = last.rest;
	if (is_pod)
		seed = hash_text(container->name, strlen(container->name), seed);
	return (struct workload){
		.app = (uint32_t)hash_text(name, stem, seed) | 1,
		.revision = stem < revision ? (uint32_t)hash_text(name, revision, seed) | 1 : 0,
		.deployment_length = (uint8_t)deployment,
		.revision_length = (uint8_t)revision};
}
