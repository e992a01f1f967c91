#include "elf/libraries.h"

#include <fnmatch.h>

#include "base/array.h"
#include "elf/openssl.h"

/* clang-format off */
/* crypto/tls's Write needs no exit, because it writes everything or fails. */
static const struct library go = {
	.name = "Go",
	.tls_package = "Go's crypto/tls",
	.lookup = LIBRARY_BY_GO_TABLE,
	.functions = {
		{"crypto/tls.(*Conn).Read", 3, TLS_READ, "go_tls_fires", true},
		{"crypto/tls.(*Conn).Write", 3, TLS_WRITE, "go_tls_fires", false},
		{"crypto/tls.(*Conn).serverHandshake", 1, TLS_HANDSHAKE, "go_tls_fires", true},
		{"crypto/tls.(*Conn).clientHandshake", 1, TLS_HANDSHAKE, "go_tls_fires", true},
		{"net/http.serverHandler.ServeHTTP", .program = "handler_fires",
		 .stamp_source = "Go's ServeHTTP"},
	},
};

static const struct library php = {
	.name = "PHP",
	.files = {"libphp*"},
	.lookup = LIBRARY_BY_USDT,
	.functions = {
		{"php:request__startup", .program = "handler_fires",
		 .stamp_source = "PHP's request__startup probe"},
	},
};

/* A compiler may copy a function into a caller in its own file, so none has such a caller. */
#define SIGN(name, shown) {name, .program = "role_shows", .sign = (shown)}
static const struct library apache = {
	.name = "Apache",
	.files = {"mod_proxy.so", "mod_jk.so", "mod_fcgid.so", "mod_php*"},
	.functions = {
		SIGN("ap_proxy_acquire_connection", SIGN_PASSES_ON),
		SIGN("ap_proxy_connect_backend", SIGN_PASSES_ON),
		SIGN("ap_proxy_release_connection", SIGN_HAS_PASSED_ON),
		SIGN("ap_proxy_post_request", SIGN_HAS_PASSED_ON),
		SIGN("ajp_get_endpoint", SIGN_PASSES_ON),
		SIGN("ajp_done", SIGN_HAS_PASSED_ON),
		SIGN("proc_connect_ipc", SIGN_PASSES_ON),
		SIGN("proc_close_ipc", SIGN_HAS_PASSED_ON),
		SIGN("php_request_startup", SIGN_RUNS_APP),
	},
};
/* clang-format on */

const struct library *const libraries[] = {
	&openssl_library,
	&go,
	&php,
	&apache,
	&(const struct library){.name = "Java", .files = {"libjvm.so"}},
	&(const struct library){.name = "GnuTLS", .files = {"libgnutls.so*"}},
	&(const struct library){.name = "NSS", .files = {"libssl3.so"}},
	&(const struct library){.name = "wolfSSL", .files = {"libwolfssl.so*"}},
	&(const struct library){.name = "Mbed TLS", .files = {"libmbedtls.so*"}},
	/* Even a stripped Rust program has its crates' paths, for its panic messages. */
	&(const struct library){.name = "rustls", .files = {"librustls*"}, .marker = "/rustls-"},
};
const size_t libraries_count = ARRAY_SIZE(libraries);

_Static_assert(ARRAY_SIZE(libraries) <= UINT8_MAX, "a site holds its library's index in one byte");

const struct library *libraries_match_file(const char *base_name)
{
	for (size_t i = 0; i < libraries_count; i++)
		for (size_t f = 0; f < LIBRARY_FILES_MAX && libraries[i]->files[f]; f++)
			if (!fnmatch(libraries[i]->files[f], base_name, 0))
				return libraries[i];
	return NULL;
}

const struct library_function *libraries_function_at(const struct site *site)
{
	if (site->library >= libraries_count ||
	    site->function >= library_function_count(libraries[site->library]))
		return NULL;
	return &libraries[site->library]->functions[site->function];
}

const struct library *libraries_readable_in(const struct sites *sites)
{
	for (size_t i = 0; i < sites->count; i++)
		if (library_function_reads(libraries_function_at(&sites->list[i])))
			return libraries[sites->list[i].library];
	return NULL;
}

const struct library *libraries_unreadable_in(const struct sites *sites)
{
	return sites->has_marker ? libraries[sites->marked_library] : NULL;
}
