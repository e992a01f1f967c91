#include "store/selector.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "record/container.h"
#include "record/served.h"
#include "record/sorter.h"

#define EXAMPLES_MAX 8
#define EXAMPLE_SHOWN_SIZE 80

/* The first few different values of a field. */
struct examples {
	char texts[EXAMPLES_MAX][RECORD_PATH_SIZE];
	size_t count;
	bool has_more;
};

struct selector {
	struct store_selection selection;
	struct sorter sorter;
	struct sorter of_providers; /* knows only the paths of the providers that were asked for */
	uint64_t matched_paths, matched_providers,
		matched_containers; /* a bit for each of the selection's */
	bool has_placed, has_read, has_taken;
	struct examples containers, providers, callback_paths, other_paths;
};

_Static_assert(STORE_NAMES_MAX <= 64, "widen matched_paths");

struct selector *selector_new(const struct store_selection *selection)
{
	struct selector *selector = memory_checked(calloc(1, sizeof(*selector)));

	selector->selection = *selection;
	return selector;
}

void selector_free(struct selector *selector)
{
	free(selector);
}

unsigned selector_fields(const struct selector *selector)
{
	return (selector_narrows(selector) ? FIELDS_EVENT | FIELDS_REQUEST | FIELDS_RESULT : 0) |
	       (selector->selection.containers.count ? FIELDS_REQUEST | FIELDS_HOPS : 0);
}

bool selector_narrows(const struct selector *selector)
{
	return selector->selection.paths.count || selector->selection.providers.count;
}

bool selector_has_paths(const struct selector *selector)
{
	return selector->selection.paths.count;
}

static uint64_t match_path(const struct store_names *prefixes, const char *path)
{
	uint64_t matched = 0;

	for (size_t i = 0; i < prefixes->count; i++)
		matched |= (uint64_t)!strncmp(path, prefixes->all[i], strlen(prefixes->all[i]))
			   << i;
	return matched;
}

static uint64_t match_provider(const struct store_names *names, const char *provider)
{
	uint64_t matched = 0;

	for (size_t i = 0; i < names->count; i++)
		matched |= (uint64_t)!strcasecmp(provider, names->all[i]) << i;
	return matched;
}

bool selector_needs_paths(const struct selector *selector, const struct callback *request)
{
	if (selector->selection.providers.count)
		return !request->provider[0];
	return !judge_is_recognised(request);
}

void selector_learn(struct selector *selector, const struct callback *recognised)
{
	sorter_learn(&selector->sorter, recognised->path);
	if (match_provider(&selector->selection.providers, recognised->provider))
		sorter_learn(&selector->of_providers, recognised->path);
}

/* A trace that took it for a callback did not say whose, so its word is set aside here. */
static bool is_on_providers_path(const struct selector *selector, struct callback *request)
{
	enum truth by_trace = request->is_callback;

	request->is_callback = TRUTH_NULL;

	bool belongs = !judge_is_recognised(request) &&
		       sorter_knows_path(&selector->of_providers, request->path) &&
		       sorter_is_callback(&selector->of_providers, request);

	request->is_callback = by_trace;
	return belongs;
}

static void note_example(struct examples *examples, const char *text)
{
	if (!*text || examples->has_more)
		return;
	for (size_t i = 0; i < examples->count; i++)
		if (!strcmp(examples->texts[i], text))
			return;
	if (examples->count == EXAMPLES_MAX)
		examples->has_more = true;
	else
		snprintf(examples->texts[examples->count++], RECORD_PATH_SIZE, "%s", text);
}

static bool admit_request(struct selector *selector, const struct callback *request)
{
	const struct store_names *patterns = &selector->selection.containers;
	char label[CONTAINER_LABEL_SIZE];
	uint64_t matched = 0;

	for (size_t i = 0; i < patterns->count; i++)
		matched |= (uint64_t)served_through(request, patterns->all[i]) << i;
	note_example(&selector->containers, container_label(served_by(request), label));
	note_example(&selector->containers, container_label(&request->container, label));
	selector->matched_containers |= matched;
	selector->has_placed = true;
	return matched;
}

bool selector_admits(struct selector *selector, const struct record *record)
{
	const struct store_names *patterns = &selector->selection.containers;
	const struct container *container =
		record->type == RECORD_CONNECTION ? &record->connection.container
		: record->type == RECORD_UNSEEN	  ? &record->unseen.container
						  : NULL;

	if (!patterns->count)
		return true;
	if (record->type == RECORD_CALLBACK)
		return admit_request(selector, &record->callback);
	for (size_t i = 0; container && i < patterns->count; i++)
		if (container_matches(container, patterns->all[i]))
			return true;
	return !container || !*container->name;
}

bool selector_take(struct selector *selector, struct callback *request)
{
	const struct store_selection *selection = &selector->selection;
	bool is_callback = sorter_is_callback(&selector->sorter, request);

	if (!selector_narrows(selector)) {
		request->is_callback = sorter_truth(request, is_callback);
		return true;
	}

	uint64_t paths = match_path(&selection->paths, request->path);
	uint64_t providers = match_provider(&selection->providers, request->provider);
	bool is_taken =
		(paths || !selection->paths.count) && (providers || !selection->providers.count ||
						       is_on_providers_path(selector, request));

	note_example(&selector->providers, request->provider);
	note_example(is_callback ? &selector->callback_paths : &selector->other_paths,
		     request->path);
	selector->matched_paths |= paths;
	selector->matched_providers |= providers;
	if (is_taken && !providers)
		selector->matched_providers |= selection->providers.count == 1;
	selector->has_read = true;
	selector->has_taken |= is_taken;
	request->is_callback = sorter_truth(request, is_taken || is_callback);
	return is_taken;
}

/* Warns of each name without a bit in `matched`. Returns whether there was one. */
static bool warn_of(const char *flag, const struct store_names *names, uint64_t matched,
		    const struct examples *examples, complaint *complain)
{
	char list[EXAMPLES_MAX * (EXAMPLE_SHOWN_SIZE + 2)] = "none", *end = list;
	bool warned = false;

	for (size_t i = 0; i < examples->count; i++) {
		end = stpcpy(end, i ? ", " : "");
		end += strlen(text_safe(end, EXAMPLE_SHOWN_SIZE, examples->texts[i]));
	}
	for (size_t i = 0; i < names->count; i++) {
		char name[EXAMPLE_SHOWN_SIZE];

		if (matched >> i & 1)
			continue;
		complain("warning: --%s %s matches none of the requests that were read; their %ss "
			 "are: %s%s",
			 flag, text_safe(name, sizeof(name), names->all[i]), flag, list,
			 examples->has_more ? ", and more" : "");
		warned = true;
	}
	return warned;
}

void selector_warn(const struct selector *selector, complaint *complain)
{
	const struct store_selection *selection = &selector->selection;

	if (selector->has_placed)
		warn_of("container", &selection->containers, selector->matched_containers,
			&selector->containers, complain);
	if (!selector->has_read)
		return;

	bool warned = warn_of("path", &selection->paths, selector->matched_paths,
			      selector->callback_paths.count ? &selector->callback_paths
							     : &selector->other_paths,
			      complain);

	warned |= warn_of("provider", &selection->providers, selector->matched_providers,
			  &selector->providers, complain);
	if (!warned && !selector->has_taken)
		complain("warning: no request matches both --path and --provider; leave one out");
}
