#include "elf/openssl.h"

#include "base/array.h"
#include "elf/search.h"

/* A function that no symbol names has no known size; only its first instructions are needed. */
#define UNNAMED_FUNCTION_SIZE 64
/* An _ex form any longer has the shared function inlined, and first calls something else. */
#define WRAPPER_SIZE_MAX 64

/* The forms of read, and those of write, are each in a row from the oldest to the newest. */
enum function {
	HANDSHAKE,
	HANDSHAKE_BEGIN, /* takes the place of HANDSHAKE where a tail call hides its exit */
	READ,
	READ_EX,
	WRITE,
	WRITE_EX,
	WRITE_EX2,
	FREE,
};

static void add_sites(struct search *search);

/* clang-format off */
const struct library openssl_library = {
	.name = "OpenSSL",
	/* Node and Python may have it linked into a shared object of their own. */
	.files = {"libssl.so*", "libssl-*.so*", "libboringssl*", "libnode.so*", "_ssl.*.so"},
	.lookup = LIBRARY_BY_SYMBOL,
	.functions = {
		[HANDSHAKE] = {"SSL_do_handshake", 1, TLS_HANDSHAKE, "ssl_fires", true},
		[HANDSHAKE_BEGIN] = {"SSL_do_handshake", 1, TLS_HANDSHAKE_BEGIN, "ssl_fires"},
		[READ] = {"SSL_read", 3, TLS_READ, "ssl_fires", true},
		[READ_EX] = {"SSL_read_ex", 4, TLS_READ_EX, "ssl_fires", true},
		[WRITE] = {"SSL_write", 3, TLS_WRITE, "ssl_fires", true},
		[WRITE_EX] = {"SSL_write_ex", 4, TLS_WRITE_EX, "ssl_fires", true},
		[WRITE_EX2] = {"SSL_write_ex2", 5, TLS_WRITE_EX2, "ssl_fires", true},
		[FREE] = {"SSL_free", 1, TLS_FREE, "ssl_fires"},
	},
	.add_sites = add_sites,
};
/* clang-format on */

/* Whether the file has the function, and its exits cannot be found. Fills in `placement` if so. */
static bool hides_exit(const struct search *search, enum function function,
		       struct placement *placement)
{
	return search_place(search, function, placement) && !placement->exit_count;
}

static void add_handshake(struct search *search)
{
	struct placement placement;

	if (hides_exit(search, HANDSHAKE, &placement))
		search_add_site(search, search_site_at(search, HANDSHAKE_BEGIN, SITE_ENTRY,
						       &search->code[HANDSHAKE], placement.start));
	else
		search_add_function(search, HANDSHAKE);
}

/* The inner function that is probed in place of `function` and its older forms. */
struct callee {
	struct search *search;
	enum function function;
	uint64_t address;
};

static void add_returns_to(void *context, const char *name, uint64_t address, uint64_t size)
{
	const struct callee *callee = context;
	struct search *search = callee->search;
	struct placement placement;
	struct code code;

	(void)name;
	if (!image_code_at(search->image, address, size, &code))
		return;
	search->placer->place_after_calls(&code, callee->address, &placement);
	search_add_exits(search, callee->function, &code, &placement);
}

/*
 * SSL_read and SSL_read_ex are thin wrappers of one inner function, which has the _ex signature,
 * and so are the writes. The inner function has no symbol: it is the one that both wrappers call
 * first, the _ex form with its arguments untouched. It ends in a tail call, so its exits are probed
 * in its callers: the wrappers, and the SSL BIO.
 */
static bool add_shared_callee(struct search *search, enum function plain, enum function ex)
{
	const struct code *wrappers[] = {&search->code[plain], &search->code[ex]};
	int arguments = openssl_library.functions[ex].arguments;
	struct callee callee = {.search = search, .function = ex};
	struct placement placement;
	struct code code;

	if (!search->placer->first_callee || search->code[ex].size > WRAPPER_SIZE_MAX)
		return false;
	callee.address = search->placer->first_callee(wrappers[1], arguments);
	if (!callee.address || callee.address != search->placer->first_callee(wrappers[0], 2) ||
	    !image_code_at(search->image, callee.address, UNNAMED_FUNCTION_SIZE, &code))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
		search->placer->place_after_calls(wrappers[i], callee.address, &placement);
		if (!placement.exit_count)
			return false;
	}
	search->placer->place(&code, false, arguments, &placement);
	if (!placement.entry.emulated)
		return false;
	search_add_site(search, search_site_at(search, ex, SITE_ENTRY, &code, placement.entry));
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
		add_returns_to(&callee, "", wrappers[i]->address, wrappers[i]->size);
	image_each_unwindable(search->image, add_returns_to, &callee);
	return true;
}

/* Adds the forms from `plain` to `last`. The inner function has the arguments of `last`. */
static void add_forms(struct search *search, enum function plain, enum function last)
{
	struct placement placement;

	if (add_shared_callee(search, plain, last))
		return;
	for (enum function form = plain; form <= last; form++) {
		/* SSL_write_ex may end by jumping to SSL_write_ex2, whose probes then cover it. */
		if (form == WRITE_EX && last == WRITE_EX2 && hides_exit(search, form, &placement))
			continue;
		search_add_function(search, form);
	}
}

static void add_sites(struct search *search)
{
	add_handshake(search);
	add_forms(search, READ, READ_EX);
	add_forms(search, WRITE, search->code[WRITE_EX2].bytes ? WRITE_EX2 : WRITE_EX);
	search_add_function(search, FREE);
}
