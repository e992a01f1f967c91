#include "export/endpoint.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"

/* NULL unless the scheme is http or https. */
static CURLU *parse(const char *text)
{
	CURLU *url = memory_checked(curl_url());
	char *scheme = NULL;
	bool good = !curl_url_set(url, CURLUPART_URL, text, 0) &&
		    !curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) &&
		    (!strcmp(scheme, "http") || !strcmp(scheme, "https"));

	curl_free(scheme);
	if (good)
		return url;
	curl_url_cleanup(url);
	return NULL;
}

static char *part_of(CURLU *url, CURLUPart part)
{
	char *text = NULL;

	curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
	return memory_checked(text);
}

/* With `added` null, the URL keeps its own path. */
static struct endpoint make(CURLU *url, const char *base, const char *added, const char *query)
{
	struct endpoint endpoint = {.url = memory_checked(curl_url_dup(url))};
	char *text;

	if (added) {
		if (asprintf(&text, "%s%s", base, added) < 0)
			memory_exhausted();
		curl_url_set(endpoint.url, CURLUPART_PATH, text, 0);
		free(text);
	}
	if (query)
		curl_url_set(endpoint.url, CURLUPART_QUERY, query, CURLU_APPENDQUERY);
	text = part_of(endpoint.url, CURLUPART_URL);
	url_without_secrets(text, endpoint.shown);
	curl_free(text);
	return endpoint;
}

static bool ends_with(const char *text, const char *ending)
{
	return strlen(text) >= strlen(ending) &&
	       !strcmp(text + strlen(text) - strlen(ending), ending);
}

int endpoint_choices(struct endpoint choices[ENDPOINT_CHOICES_MAX], const char *text,
		     enum endpoint_kind kind, const char *path, const char *query)
{
	CURLU *url = parse(text);
	int count = 0;

	if (!url)
		return 0;

	char *base = part_of(url, CURLUPART_PATH);

	if (ends_with(base, "/"))
		base[strlen(base) - 1] = '\0';
	if (!path || (kind == ENDPOINT_EITHER && ends_with(base, path)))
		kind = ENDPOINT_WHOLE;
	else if (kind == ENDPOINT_EITHER && !*base)
		kind = ENDPOINT_BASE;

	/* Hosted back ends hand out a base that ends in /otlp. Another path is likelier whole. */
	bool adds_first =
		kind == ENDPOINT_EITHER ? ends_with(base, "/otlp") : kind == ENDPOINT_BASE;

	choices[count++] = make(url, base, adds_first ? path : NULL, query);
	if (kind == ENDPOINT_EITHER)
		choices[count++] = make(url, base, adds_first ? NULL : path, query);
	curl_free(base);
	curl_url_cleanup(url);
	return count;
}

bool endpoint_is_url(const char *text)
{
	CURLU *url = parse(text);
	bool good = url;

	curl_url_cleanup(url);
	return good;
}

bool endpoint_same_server(const char *text, const char *other_text)
{
	static const CURLUPart parts[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT};
	CURLU *url = parse(text), *other_url = parse(other_text);
	bool same = url && other_url;

	for (size_t i = 0; same && i < ARRAY_SIZE(parts); i++) {
		char *one = part_of(url, parts[i]), *other = part_of(other_url, parts[i]);

		same = !strcasecmp(one, other);
		curl_free(one);
		curl_free(other);
	}
	curl_url_cleanup(url);
	curl_url_cleanup(other_url);
	return same;
}

bool endpoint_uses_tls(const struct endpoint *endpoint)
{
	char *scheme = part_of(endpoint->url, CURLUPART_SCHEME);
	bool is_https = !strcmp(scheme, "https");

	curl_free(scheme);
	return is_https;
}
