#include "elf/builtin.h"

#include <string.h>

#include "elf/go.h"
#include "elf/libraries.h"
#include "elf/search.h"

#define CONSTANTS_SEARCHED_MAX (32 << 20)

static void note_function(void *context, const char *name, uint64_t address, uint64_t size)
{
	struct search *search = context;
	const struct library_function *functions = search->library->functions;

	for (int i = 0; i < LIBRARY_FUNCTIONS_MAX && functions[i].name; i++)
		if (name[0] == functions[i].name[0] && !search->code[i].bytes &&
		    !strcmp(name, functions[i].name))
			image_code_at(search->image, address, size, &search->code[i]);
}

/* Fills in the search's `code`. False if the library cannot be in this kind of file. */
static bool look_up_functions(struct search *search)
{
	memset(search->code, 0, sizeof(search->code));
	if (search->is_go != (search->library->lookup == LIBRARY_BY_GO_TABLE))
		return false;
	if (!search->is_go) {
		image_each_function(search->image, note_function, search);
		return true;
	}
	if (go_each_function(search->image, note_function, search))
		return true;
	SEARCH_WARN(search, "it has no function table of Go 1.18 or later, so it is not probed");
	return false;
}

static void add_functions(struct search *search)
{
	if (search->library->add_sites) {
		search->library->add_sites(search);
		return;
	}
	for (int i = 0; i < library_function_count(search->library); i++)
		search_add_function(search, i);
}

static void add_usdt_probes(struct search *search)
{
	for (int i = 0; i < library_function_count(search->library); i++) {
		const char *name = search->library->functions[i].name;
		struct probe_spec spec = {.is_usdt = true, .id_argument = -1};

		sscanf(name, "%127[^:]:%511s", spec.provider, spec.name);
		search_add_usdt(search, i, &spec);
		if (search->problem)
			SEARCH_WARN(search, "%s is not probed: %s", name, search->problem);
		search->problem = NULL;
	}
}

static bool has_constant(const struct image *image, const char *text)
{
	GElf_Shdr section;

	if (!image_section(image, ".rodata", &section))
		return false;

	size_t size =
		section.sh_size < CONSTANTS_SEARCHED_MAX ? section.sh_size : CONSTANTS_SEARCHED_MAX;
	const uint8_t *constants = image_bytes_at(image, section.sh_addr, size, 0);
	size_t length = strlen(text);

	/* A crate's path goes on with its version. The bare marker is in hooklag's own file. */
	for (const uint8_t *at = constants;
	     at && (at = memmem(at, constants + size - at, text, length)); at++)
		if (at + length < constants + size && at[length])
			return true;
	return false;
}

static void find_marker(const struct image *image, struct sites *sites)
{
	for (size_t i = 0; i < libraries_count && !sites->has_marker; i++) {
		if (libraries[i]->marker && has_constant(image, libraries[i]->marker)) {
			sites->has_marker = true;
			sites->marked_library = i;
		}
	}
}

void builtin_find(const struct image *image, struct sites *sites)
{
	struct search search = search_start(image, sites);

	for (size_t i = 0; i < libraries_count; i++) {
		search.library = libraries[i];
		search.library_index = i;
		if (search.library->lookup == LIBRARY_BY_USDT)
			add_usdt_probes(&search);
		else if (!library_is_unreadable(search.library) && look_up_functions(&search))
			add_functions(&search);
	}
	if (!search.is_go && !libraries_readable_in(sites))
		find_marker(image, sites);
}
