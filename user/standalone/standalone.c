/*
 * Linked only into the static program. It keeps the libraries in it from loading a host's own,
 * which were built for another C library and may crash this one.
 */
#include <nss.h>
#include <openssl/crypto.h>
#include <stddef.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */

/* The linker sends OpenSSL's and SQLite's calls of dlopen here, and the C library's own. */
__attribute__((used)) void *__wrap_dlopen(const char *path, int flags)
{
	(void)path, (void)flags;
	return NULL;
}

__attribute__((used)) void *__wrap___libc_dlopen_mode(const char *path, int flags)
{
	return __wrap_dlopen(path, flags);
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/*
 * These two services are part of the C library. A host's nsswitch.conf may name only others, as in
 * `hosts: files resolve` or `passwd: compat`.
 */
__attribute__((constructor)) static void choose_name_services(void)
{
	__nss_configure_lookup("hosts", "files dns");
	__nss_configure_lookup("passwd", "files");
}

/* A host's openssl.cnf is written for its own OpenSSL, and may require modules, such as FIPS. */
__attribute__((constructor)) static void ignore_openssl_configuration(void)
{
	OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
}
