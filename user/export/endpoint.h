/* Where an export's requests go: the URL as it was given, or with the protocol's path added. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

#include "base/url.h"

enum endpoint_kind {
	ENDPOINT_EITHER, /* its path may be a base or the whole path, and only the server knows */
	ENDPOINT_BASE,
	ENDPOINT_WHOLE,
};

struct endpoint {
	CURLU *url;
	char shown[URL_SHOWN_SIZE];
};

#define ENDPOINT_CHOICES_MAX 2

/*
 * Fills `choices`, the likeliest first, and returns how many there are: 0 if it is not an HTTP URL.
 * `path` and `query` are the protocol's, or NULL. The caller cleans up each `url`.
 */
int endpoint_choices(struct endpoint choices[ENDPOINT_CHOICES_MAX], const char *text,
		     enum endpoint_kind kind, const char *path, const char *query);

/* Whether it is an http or https URL. */
bool endpoint_is_url(const char *text);

/* Whether two URLs have one scheme, host and port. */
bool endpoint_same_server(const char *text, const char *other_text);

bool endpoint_uses_tls(const struct endpoint *endpoint);
