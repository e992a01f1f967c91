#include "elf/sites.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "elf/go.h"
#include "elf/placement.h"
#include "elf/usdt.h"

/* A function that no symbol names has no known size; only its first instructions are needed. */
#define UNNAMED_FUNCTION_SIZE 64
/* An _ex form any longer has the shared function inlined, and first calls something else. */
#define WRAPPER_SIZE_MAX 64
#define CONSTANTS_SEARCHED_MAX (32 << 20)
#define NOP_SIZE_MAX 16

#define WARN(search, ...)                                                                          \
	snprintf((search)->inspection->warning, sizeof((search)->inspection->warning), __VA_ARGS__)

/* The C functions come first, each at the index of its `function`. */
static const struct builtin {
	const char *name;
	enum site_function function;
	int arguments; /* how many argument registers its entry needs */
	bool is_go, has_exits;
} builtins[] = {
	{"SSL_do_handshake", SITE_SSL_HANDSHAKE, 1, .has_exits = true},
	{"SSL_read", SITE_SSL_READ, 3, .has_exits = true},
	{"SSL_read_ex", SITE_SSL_READ_EX, 4, .has_exits = true},
	{"SSL_write", SITE_SSL_WRITE, 3, .has_exits = true},
	{"SSL_write_ex", SITE_SSL_WRITE_EX, 4, .has_exits = true},
	{"SSL_write_ex2", SITE_SSL_WRITE_EX2, 5, .has_exits = true},
	{"SSL_free", SITE_SSL_FREE, 1, .has_exits = false},
	{"crypto/tls.(*Conn).Read", SITE_GO_TLS_READ, 3, .is_go = true, .has_exits = true},
	{"crypto/tls.(*Conn).Write", SITE_GO_TLS_WRITE, 3, .is_go = true},
	{"crypto/tls.(*Conn).serverHandshake", SITE_GO_TLS_HANDSHAKE, 1, .is_go = true},
	{"crypto/tls.(*Conn).clientHandshake", SITE_GO_TLS_HANDSHAKE, 1, .is_go = true},
	{"net/http.serverHandler.ServeHTTP", SITE_GO_SERVE_HTTP, 0, .is_go = true},
};

struct search {
	const struct elf_image *image;
	const struct placer *placer;
	struct inspection *inspection;
	bool in_go_table; /* the functions being visited are Go's */
	struct code functions[ARRAY_SIZE(builtins)];
	uint64_t callee; /* the function that stands for `callee_function` */
	enum site_function callee_function;
	const struct probe_spec *spec;
	enum site_function usdt_function;
	const char *problem; /* why the spec's probe cannot be used */
	char similar[160];   /* names of functions like the spec's */
};

/* Adds a word to a list with spaces between, unless it is there already or does not fit. */
static void list_add(char *list, size_t size, const char *word)
{
	size_t used = strlen(list), length = strnlen(word, size);

	if (!length || used + length + 2 > size)
		return;
	for (const char *at = list; (at = strstr(at, word)); at++)
		if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return;
	snprintf(list + used, size - used, "%s%s", used ? " " : "", word);
}

static void add_site(struct search *search, struct site site)
{
	struct inspection *inspection = search->inspection;

	for (size_t i = 0; i < inspection->site_count; i++)
		if (inspection->sites[i].file_offset == site.file_offset &&
		    inspection->sites[i].kind == site.kind &&
		    inspection->sites[i].function == site.function)
			return;
	if (inspection->site_count == INSPECT_SITES_MAX)
		search->problem = "it is in more than 128 places; choose another";
	else
		inspection->sites[inspection->site_count++] = site;
}

static struct site site_at(enum site_function function, enum site_kind kind,
			   const struct code *code, struct spot spot)
{
	return (struct site){
		.function = function,
		.kind = kind,
		.file_offset = code->file_offset + spot.offset,
		.emulated = spot.emulated,
		.argument.go_length_offset = -1,
	};
}

static void add_exits(struct search *search, enum site_function function, const struct code *code,
		      const struct placement *placement)
{
	for (size_t i = 0; i < placement->exit_count; i++)
		add_site(search, site_at(function, SITE_EXIT, code, placement->exits[i]));
}

static void add_function(struct search *search, size_t index)
{
	const struct builtin *builtin = &builtins[index];
	const struct code *code = &search->functions[index];
	enum site_function function = builtin->function;
	struct placement placement;

	if (!code->bytes)
		return;
	search->placer->place(code, builtin->is_go, builtin->arguments, &placement);

	bool hides_exit = builtin->has_exits && !placement.exit_count;

	/* It ends by jumping to SSL_write_ex2, which is probed. */
	if (hides_exit && function == SITE_SSL_WRITE_EX &&
	    search->functions[SITE_SSL_WRITE_EX2].bytes)
		return;
	if (hides_exit && function == SITE_SSL_HANDSHAKE) {
		add_site(search,
			 site_at(SITE_SSL_HANDSHAKE_BEGIN, SITE_ENTRY, code, placement.start));
		return;
	}
	/* The stack check also shows that the table's addresses were read rightly. */
	if (hides_exit || (builtin->is_go && !placement.has_stack_check) ||
	    search->inspection->site_count + placement.exit_count + 2 > INSPECT_SITES_MAX) {
		WARN(search, "%s %s, so it is not probed", builtin->name,
		     hides_exit ? "does not show where it returns" : "is not laid out as expected");
		search->inspection->tls_is_partial |= site_moves_plaintext(function);
		return;
	}
	add_site(search, site_at(function, SITE_ENTRY, code, placement.entry));
	if (builtin->has_exits)
		add_exits(search, function, code, &placement);
}

static void add_returns_to(void *context, const char *name, uint64_t address, uint64_t size)
{
	struct search *search = context;
	struct placement placement;
	struct code code;

	(void)name;
	if (!elf_code_at(search->image, address, size, &code))
		return;
	search->placer->place_after_calls(&code, search->callee, &placement);
	add_exits(search, search->callee_function, &code, &placement);
}

/*
 * OpenSSL's SSL_read and SSL_read_ex are thin wrappers of one function with the _ex signature,
 * and so are the writes. It is that function if both call it first, and the _ex form passes its
 * arguments on untouched. It ends in a tail call, so its exits are probed in its callers, of which
 * the SSL BIO is a third.
 */
static bool add_shared_callee(struct search *search, enum site_function plain,
			      enum site_function ex)
{
	const struct code *wrappers[] = {&search->functions[plain], &search->functions[ex]};
	struct placement placement;
	struct code code;

	if (!search->placer->first_callee || search->functions[ex].size > WRAPPER_SIZE_MAX)
		return false;
	search->callee_function = ex;
	search->callee = search->placer->first_callee(wrappers[1], builtins[ex].arguments);
	if (!search->callee || search->callee != search->placer->first_callee(wrappers[0], 2) ||
	    !elf_code_at(search->image, search->callee, UNNAMED_FUNCTION_SIZE, &code))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
		search->placer->place_after_calls(wrappers[i], search->callee, &placement);
		if (!placement.exit_count)
			return false;
	}
	search->placer->place(&code, false, builtins[ex].arguments, &placement);
	if (!placement.entry.emulated)
		return false;
	add_site(search, site_at(ex, SITE_ENTRY, &code, placement.entry));
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
		add_returns_to(search, "", wrappers[i]->address, wrappers[i]->size);
	elf_each_unwindable(search->image, add_returns_to, search);
	return true;
}

/* The forms from `plain` to `last`, whose arguments are the shared function's. */
static void add_forms(struct search *search, enum site_function plain, enum site_function last)
{
	if (add_shared_callee(search, plain, last))
		return;
	for (size_t form = plain; form <= last; form++)
		add_function(search, form);
}

static void note_builtin(void *context, const char *name, uint64_t address, uint64_t size)
{
	struct search *search = context;

	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++)
		if (builtins[i].is_go == search->in_go_table && name[0] == builtins[i].name[0] &&
		    !search->functions[i].bytes && !strcmp(name, builtins[i].name))
			elf_code_at(search->image, address, size, &search->functions[i]);
}

static bool is_on_nop(const struct search *search, uint64_t address, struct code *code)
{
	for (size_t size = 1; size <= NOP_SIZE_MAX; size++)
		if (elf_code_at(search->image, address, size, code) && search->placer->is_nop(code))
			return true;
	return false;
}

static void add_usdt(void *context, const struct usdt_note *note)
{
	struct search *search = context;
	const struct probe_spec *spec = search->spec;
	const struct elf_image *image = search->image;
	const uint8_t *semaphore = NULL;
	char name[128];
	struct code code;

	snprintf(name, sizeof(name), "%.60s:%.60s", note->provider, note->name);
	list_add(search->inspection->usdt_probes, sizeof(search->inspection->usdt_probes), name);
	if (!spec->is_usdt || strcmp(note->name, spec->name) != 0 ||
	    (*spec->provider && strcmp(note->provider, spec->provider) != 0))
		return;

	/* The kernel adds to a semaphore in the running process, so a wrong one would corrupt it.
	 */
	if (note->semaphore_address && note->semaphore_address % sizeof(uint16_t) == 0)
		semaphore = elf_bytes_at(image, note->semaphore_address, sizeof(uint16_t), PF_W);
	if (!is_on_nop(search, note->address, &code) || (note->semaphore_address && !semaphore)) {
		search->problem = "its note does not match the code; rebuild the file";
		return;
	}

	struct site site =
		site_at(search->usdt_function, SITE_ENTRY, &code, (struct spot){0, true});

	site.semaphore_file_offset = semaphore ? semaphore - image->bytes : 0;
	if (spec->id_argument >= 0 && !search->problem)
		search->problem = usdt_find_argument(image->machine, note->arguments,
						     spec->id_argument, &site.argument);
	add_site(search, site);
}

/* Rust leaves the names of its crates in the paths of panic messages, even when stripped. */
static bool mentions_rustls(const struct elf_image *image)
{
	GElf_Shdr section;

	if (!elf_section(image, ".rodata", &section))
		return false;

	size_t size =
		section.sh_size < CONSTANTS_SEARCHED_MAX ? section.sh_size : CONSTANTS_SEARCHED_MAX;
	const uint8_t *constants = elf_bytes_at(image, section.sh_addr, size, 0);

	return constants && memmem(constants, size, "/rustls-", strlen("/rustls-"));
}

static struct search search_start(const struct elf_image *image, const struct probe_spec *spec,
				  struct inspection *inspection)
{
	*inspection = (struct inspection){.is_go = go_is_program(image)};
	return (struct search){
		.image = image,
		.placer = placer_for(image->machine),
		.inspection = inspection,
		.spec = spec,
	};
}

void sites_find_builtin(const struct elf_image *image, struct inspection *inspection)
{
	static const struct probe_spec php = {
		.is_usdt = true, .provider = "php", .name = "request__startup", .id_argument = -1};
	struct search search = search_start(image, &php, inspection);

	search.in_go_table = inspection->is_go;
	if (!inspection->is_go) {
		elf_each_function(image, note_builtin, &search);
	} else if (!go_each_function(image, note_builtin, &search)) {
		memset(search.functions, 0, sizeof(search.functions));
		WARN(&search, "it has no function table of Go 1.18 or later, so it is not probed");
	}
	add_function(&search, SITE_SSL_HANDSHAKE);
	add_forms(&search, SITE_SSL_READ, SITE_SSL_READ_EX);
	add_forms(&search, SITE_SSL_WRITE,
		  search.functions[SITE_SSL_WRITE_EX2].bytes ? SITE_SSL_WRITE_EX2
							     : SITE_SSL_WRITE_EX);
	for (size_t i = SITE_SSL_FREE; i < ARRAY_SIZE(builtins); i++)
		add_function(&search, i);

	search.usdt_function = SITE_PHP_STARTUP;
	usdt_each_note(image, add_usdt, &search);
	if (search.problem)
		WARN(&search, "php:request__startup is not probed: %s", search.problem);
	inspection->has_rustls =
		!inspection->is_go && !inspection_reads_tls(inspection) && mentions_rustls(image);
}

static void add_uprobe(void *context, const char *name, uint64_t address, uint64_t size)
{
	struct search *search = context;
	int index = search->spec->id_argument;
	bool is_go = search->in_go_table;
	struct placement placement;
	struct code code;

	if (strcmp(name, search->spec->name) != 0 || search->problem ||
	    !elf_code_at(search->image, address, size, &code))
		return;
	/* A Go string is two arguments: its bytes, and their count. */
	search->placer->place(&code, is_go, index < 0 ? 0 : index + 1 + is_go, &placement);

	struct site site = site_at(SITE_USER_UPROBE, SITE_ENTRY, &code, placement.entry);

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
	add_site(search, site);
}

static void note_similar(void *context, const char *name, uint64_t address, uint64_t size)
{
	struct search *search = context;

	(void)address, (void)size;
	if (strcasestr(name, search->spec->name) ||
	    !strncasecmp(name, search->spec->name, (strlen(search->spec->name) + 1) / 2))
		list_add(search->similar, sizeof(search->similar), name);
}

static void note_any(void *context, const char *name, uint64_t address, uint64_t size)
{
	struct search *search = context;

	(void)address;
	if (size && name[0] != '_' && (!search->in_go_table || !strncmp(name, "main.", 5)))
		list_add(search->similar, sizeof(search->similar), name);
}

/* A Go program's symbols repeat its table, so they serve only for the C that is linked into it. */
static void each_function(struct search *search, function_visitor *visit)
{
	search->in_go_table = search->inspection->is_go;
	if (search->in_go_table && !go_each_function(search->image, visit, search))
		search->problem = "the file has no function table of Go 1.18 or later; rebuild it";
	if (search->in_go_table && (search->inspection->site_count || *search->similar))
		return;
	search->in_go_table = false;
	elf_each_function(search->image, visit, search);
}

static void explain_missing(struct search *search)
{
	const struct probe_spec *spec = search->spec;
	const char *probes = search->inspection->usdt_probes;

	if (spec->is_usdt) {
		WARN(search, "no such USDT probe; the file has %s%s", *probes ? "these: " : "",
		     *probes ? probes : "none, so name a function with uprobe:FILE:SYMBOL");
		return;
	}
	each_function(search, note_similar);
	if (!*search->similar)
		each_function(search, note_any);
	WARN(search, "no such function; %s%s%s%s",
	     *search->similar ? "the file's functions include: "
			      : "the file is stripped, so use a build with symbols",
	     search->similar, *probes ? "; its USDT probes are: " : "", probes);
}

int sites_find_spec(const struct elf_image *image, const struct probe_spec *spec,
		    struct inspection *inspection)
{
	struct search search = search_start(image, spec, inspection);

	search.usdt_function = SITE_USER_USDT;
	usdt_each_note(image, add_usdt, &search);
	if (!spec->is_usdt)
		each_function(&search, add_uprobe);
	if (search.problem) {
		inspection->site_count = 0;
		WARN(&search, "%s", search.problem);
		return -EINVAL;
	}
	if (!inspection->site_count) {
		explain_missing(&search);
		return -ENOENT;
	}
	return 0;
}

bool inspection_has(const struct inspection *inspection, enum site_function function)
{
	for (size_t i = 0; i < inspection->site_count; i++)
		if (inspection->sites[i].function == function)
			return true;
	return false;
}

bool inspection_reads_tls(const struct inspection *inspection)
{
	return inspection_has(inspection, SITE_SSL_READ) ||
	       inspection_has(inspection, SITE_SSL_READ_EX) ||
	       inspection_has(inspection, SITE_GO_TLS_READ);
}

bool site_moves_plaintext(enum site_function function)
{
	return (function >= SITE_SSL_READ && function <= SITE_SSL_WRITE_EX2) ||
	       function == SITE_GO_TLS_READ || function == SITE_GO_TLS_WRITE;
}

const char *site_function_name(enum site_function function)
{
	if (function == SITE_SSL_HANDSHAKE_BEGIN)
		function = SITE_SSL_HANDSHAKE;
	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++)
		if (builtins[i].function == function)
			return builtins[i].name;
	return function == SITE_PHP_STARTUP ? "php:request__startup" : "the probe";
}
