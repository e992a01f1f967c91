#include "reach/trust.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/authorities.h"
#include "base/memory.h"

X509_STORE *reach_load_trust(const char *cacert, char *error, size_t error_size)
{
	struct authorities authorities =
		cacert ? (struct authorities){.file = cacert} : authorities_of_host();

	if (!authorities.file && !authorities.folders) {
		snprintf(error, error_size, AUTHORITIES_MISSING);
		return NULL;
	}

	X509_STORE *store = memory_checked(X509_STORE_new());

	/* As in libcurl, an intermediate that is trusted needs no root. */
	X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
	if (X509_STORE_load_locations(store, authorities.file, authorities.folders))
		return store;

	const char *path = authorities.file ?: authorities.folders;

	snprintf(error, error_size,
		 "cannot load the authorities in %s: %s; give --cacert a PEM file of certificates",
		 path,
		 access(path, R_OK) ? strerror(errno) : "it has no certificate, or a damaged one");
	X509_STORE_free(store);
	return NULL;
}
