#include "base/url.h"

#include <curl/curl.h>
#include <stdio.h>

#include "base/array.h"

bool url_without_secrets(const char *url, char shown[URL_SHOWN_SIZE])
{
	static const CURLUPart secrets[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_OPTIONS,
					    CURLUPART_QUERY, CURLUPART_FRAGMENT};
	CURLU *parts = curl_url();
	char *text = NULL;

	if (parts && !curl_url_set(parts, CURLUPART_URL, url, CURLU_DEFAULT_SCHEME)) {
		for (size_t i = 0; i < ARRAY_SIZE(secrets); i++)
			curl_url_set(parts, secrets[i], NULL, 0);
		curl_url_get(parts, CURLUPART_URL, &text, CURLU_URLENCODE);
	}
	snprintf(shown, URL_SHOWN_SIZE, "%s", text ? text : "");
	curl_free(text);
	curl_url_cleanup(parts);
	return *shown;
}
