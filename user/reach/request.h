/* One request to a callback URL, made as a provider would make it, with each phase timed. */
#pragma once

#include <signal.h>

#include "reach/sample.h"

struct reach_settings {
	const char *url;
	const char *method;  /* NULL for GET */
	const char *cacert;  /* NULL for the system's authorities */
	const char *address; /* where to connect in place of the URL's host, or NULL */
	int64_t timeout_us;
	const volatile sig_atomic_t *stop; /* ends a request early */
};

struct reach_result {
	struct reach_sample sample;
	int64_t at;
	char address[RECORD_ADDRESS_SIZE];
	const char *problem; /* one word of those in docs/probe.md, or NULL */
	char error[512];     /* may quote the server: escape it */
};

/* Whether it is an http or https URL. One with no scheme counts as https. */
bool reach_is_web_url(const char *text);

/* False, with the cause in `result->error`, where the settings allow no request at all. */
bool reach_request(const struct reach_settings *settings, struct reach_result *result);
