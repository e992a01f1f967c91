#include "elf/named.h"

#include <errno.h>
#include <string.h>

#include "elf/go.h"
#include "elf/search.h"

struct named {
	struct search search;
	const struct probe_spec *spec;
	bool in_go_table;  /* the functions being visited are Go's */
	char similar[160]; /* function names to suggest, if the one named is missing */
};

static void add_uprobe(void *context, const char *name, uint64_t address, uint64_t size)
{
	struct named *named = context;
	struct search *search = &named->search;
	int index = named->spec->id_argument;
	bool is_go = named->in_go_table;
	struct placement placement;
	struct code code;

	if (strcmp(name, named->spec->name) != 0 || search->problem ||
	    !image_code_at(search->image, address, size, &code))
		return;
	/* A Go string is two arguments: its bytes, and their count. */
	search->placer->place(&code, is_go, index < 0 ? 0 : index + 1 + is_go, &placement);

	struct site site = search_site_at(search, 0, SITE_ENTRY, &code, placement.entry);

	if (index >= 0) {
		site.argument.present = true;
		site.argument.register_offset = search->placer->argument_offset(is_go, index);
		if (is_go)
			site.argument.go_length_offset =
				search->placer->argument_offset(true, index + 1);
		if (search->placer->argument_offset(is_go, index + is_go) < 0)
			search->problem =
				"that argument is not passed in a register; use an earlier one";
	}
	search_add_site(search, site);
}

static void note_similar(void *context, const char *name, uint64_t address, uint64_t size)
{
	struct named *named = context;

	(void)address, (void)size;
	if (strcasestr(name, named->spec->name) ||
	    !strncasecmp(name, named->spec->name, (strlen(named->spec->name) + 1) / 2))
		search_list_word(named->similar, sizeof(named->similar), name);
}

static void note_any(void *context, const char *name, uint64_t address, uint64_t size)
{
	struct named *named = context;

	(void)address;
	if (size && name[0] != '_' && (!named->in_go_table || !strncmp(name, "main.", 5)))
		search_list_word(named->similar, sizeof(named->similar), name);
}

/* A Go program's symbols repeat its table, so they serve only for the C that is linked into it. */
static void each_function(struct named *named, image_visitor *visit)
{
	struct search *search = &named->search;

	named->in_go_table = search->is_go;
	if (named->in_go_table && !go_each_function(search->image, visit, named))
		search->problem = "the file has no function table of Go 1.18 or later; rebuild it";
	if (named->in_go_table && (search->sites->count || *named->similar))
		return;
	named->in_go_table = false;
	image_each_function(search->image, visit, named);
}

static void explain_missing(struct named *named)
{
	struct search *search = &named->search;
	const struct probe_spec *spec = named->spec;
	const char *probes = search->sites->usdt_probes;

	if (spec->is_usdt) {
		SEARCH_WARN(search, "no such USDT probe; the file has %s%s",
			    *probes ? "these: " : "",
			    *probes ? probes : "none, so name a function with uprobe:FILE:SYMBOL");
		return;
	}
	each_function(named, note_similar);
	if (!*named->similar)
		each_function(named, note_any);
	SEARCH_WARN(search, "no such function; %s%s%s%s",
		    *named->similar ? "the file's functions include: "
				    : "the file is stripped, so use a build with symbols",
		    named->similar, *probes ? "; its USDT probes are: " : "", probes);
}

int named_find(const struct image *image, const struct probe_spec *spec, struct sites *sites)
{
	struct named named = {.search = search_start(image, sites), .spec = spec};

	if (spec->is_usdt)
		search_add_usdt(&named.search, 0, spec);
	else
		each_function(&named, add_uprobe);
	if (named.search.problem) {
		sites->count = 0;
		SEARCH_WARN(&named.search, "%s", named.search.problem);
		return -EINVAL;
	}
	if (!sites->count) {
		explain_missing(&named);
		return -ENOENT;
	}
	return 0;
}
