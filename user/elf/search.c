#include "elf/search.h"

#include <string.h>

#include "elf/go.h"
#include "elf/placer.h"
#include "elf/usdt.h"

#define NOP_SIZE_MAX 16

void search_list_word(char *list, size_t size, const char *word)
{
	size_t used = strlen(list), length = strnlen(word, size);

	if (!length || used + length + 2 > size)
		return;
	for (const char *at = list; (at = strstr(at, word)); at++)
		if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return;
	snprintf(list + used, size - used, "%s%s", used ? " " : "", word);
}

static void list_note(void *context, const struct usdt_note *note)
{
	struct sites *sites = context;
	char name[128];

	snprintf(name, sizeof(name), "%.60s:%.60s", note->provider, note->name);
	search_list_word(sites->usdt_probes, sizeof(sites->usdt_probes), name);
}

struct search search_start(const struct image *image, struct sites *sites)
{
	*sites = (struct sites){0};
	usdt_each_note(image, list_note, sites);
	return (struct search){
		.image = image,
		.placer = placer_for(image->machine),
		.is_go = go_is_program(image),
		.sites = sites,
	};
}

void search_add_site(struct search *search, struct site site)
{
	struct sites *sites = search->sites;

	for (size_t i = 0; i < sites->count; i++) {
		const struct site *known = &sites->list[i];

		if (known->file_offset == site.file_offset && known->kind == site.kind &&
		    known->library == site.library && known->function == site.function)
			return;
	}
	if (sites->count == SITES_MAX)
		search->problem = "it is in more than 128 places; choose another";
	else
		sites->list[sites->count++] = site;
}

struct site search_site_at(const struct search *search, int function, enum site_kind kind,
			   const struct code *code, struct spot spot)
{
	return (struct site){
		.library = search->library_index,
		.function = function,
		.kind = kind,
		.file_offset = code->file_offset + spot.offset,
		.emulated = spot.emulated,
		.argument.go_length_offset = -1,
	};
}

void search_add_exits(struct search *search, int function, const struct code *code,
		      const struct placement *placement)
{
	for (size_t i = 0; i < placement->exit_count; i++)
		search_add_site(search, search_site_at(search, function, SITE_EXIT, code,
						       placement->exits[i]));
}

bool search_place(const struct search *search, int function, struct placement *placement)
{
	if (!search->code[function].bytes)
		return false;
	search->placer->place(&search->code[function], search->is_go,
			      search->library->functions[function].arguments, placement);
	return true;
}

void search_add_function(struct search *search, int function)
{
	const struct library_function *described = &search->library->functions[function];
	const struct code *code = &search->code[function];
	struct placement placement;

	if (!search_place(search, function, &placement))
		return;

	bool hides_exit = described->needs_exits && !placement.exit_count;

	/* A Go function's stack check shows that the table's addresses were read correctly. */
	if (hides_exit || (search->is_go && !placement.has_stack_check) ||
	    search->sites->count + placement.exit_count + 2 > SITES_MAX) {
		SEARCH_WARN(search, "%s %s, so it is not probed", described->name,
			    hides_exit ? "does not show where it returns"
				       : "is not laid out as expected");
		search->sites->tls_is_partial |= library_function_moves_plaintext(described);
		return;
	}
	search_add_site(search,
			search_site_at(search, function, SITE_ENTRY, code, placement.entry));
	if (described->needs_exits)
		search_add_exits(search, function, code, &placement);
}

static bool is_on_nop(const struct search *search, uint64_t address, struct code *code)
{
	for (size_t size = 1; size <= NOP_SIZE_MAX; size++)
		if (image_code_at(search->image, address, size, code) &&
		    search->placer->is_nop(code))
			return true;
	return false;
}

struct usdt_search {
	struct search *search;
	int function;
	const struct probe_spec *spec;
};

static void add_note(void *context, const struct usdt_note *note)
{
	const struct usdt_search *wanted = context;
	struct search *search = wanted->search;
	const struct probe_spec *spec = wanted->spec;
	const struct image *image = search->image;
	const uint8_t *semaphore = NULL;
	struct code code;

	if (strcmp(note->name, spec->name) != 0 ||
	    (*spec->provider && strcmp(note->provider, spec->provider) != 0))
		return;

	/* The kernel increments a semaphore in the process, which a wrong one would corrupt. */
	if (note->semaphore_address && note->semaphore_address % sizeof(uint16_t) == 0)
		semaphore = image_bytes_at(image, note->semaphore_address, sizeof(uint16_t), PF_W);
	if (!is_on_nop(search, note->address, &code) || (note->semaphore_address && !semaphore)) {
		search->problem = "its note does not match the code; rebuild the file";
		return;
	}

	struct site site =
		search_site_at(search, wanted->function, SITE_ENTRY, &code, (struct spot){0, true});

	site.semaphore_file_offset = semaphore ? semaphore - image->bytes : 0;
	if (spec->id_argument >= 0 && !search->problem)
		search->problem = usdt_find_argument(image->machine, note->arguments,
						     spec->id_argument, &site.argument);
	search_add_site(search, site);
}

void search_add_usdt(struct search *search, int function, const struct probe_spec *spec)
{
	usdt_each_note(search->image, add_note, &(struct usdt_search){search, function, spec});
}
