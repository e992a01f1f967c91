#include "base/authorities.h"

#include <curl/curl.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static const char *find_bundle(const char *libcurls_own)
{
	const char *const bundles[] = {
		libcurls_own,
		"/etc/ssl/certs/ca-certificates.crt", /* Debian, Ubuntu, Alpine, Arch */
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* RHEL, Fedora, Amazon Linux
								      */
		"/etc/pki/tls/certs/ca-bundle.crt", /* their older releases, and Bottlerocket */
		"/etc/ssl/ca-bundle.pem",	    /* SUSE */
		"/etc/ssl/cert.pem",		    /* Alpine's other name for it */
	};

	for (size_t i = 0; i < ARRAY_SIZE(bundles); i++)
		if (bundles[i] && !access(bundles[i], F_OK))
			return bundles[i];
	return NULL;
}

/* A folder that was mounted into a container by itself has only links that lead nowhere. */
static bool holds_authority(const char *folder, int length)
{
	char pattern[PATH_MAX];
	glob_t names = {0};
	bool found = false;

	snprintf(pattern, sizeof(pattern), "%.*s/????????.0", length, folder);
	glob(pattern, GLOB_NOSORT, NULL, &names);
	for (size_t i = 0; !found && i < names.gl_pathc; i++)
		found = !access(names.gl_pathv[i], R_OK);
	globfree(&names);
	return found;
}

struct authorities authorities_of_host(void)
{
	const curl_version_info_data *libcurl = curl_version_info(CURLVERSION_NOW);
	const char *folders = variable("SSL_CERT_DIR") ?: libcurl->capath ?: "/etc/ssl/certs";
	struct authorities authorities = {
		.file = variable("CURL_CA_BUNDLE") ?: variable("SSL_CERT_FILE") ?: find_bundle(libcurl->cainfo)};

	for (const char *rest = folders; *rest; rest += strspn(rest, ":")) {
		size_t length = strcspn(rest, ":");

		if (length && holds_authority(rest, (int)length))
			authorities.folders = folders;
		rest += length;
	}
	return authorities;
}
