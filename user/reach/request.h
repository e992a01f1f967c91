/* One request to a callback URL, made as a provider would make it, with each phase timed. */
#pragma once

#include <signal.h>

#include "metrics/metrics.h"

struct probe_settings {
	const char *url;
	const char *method;  /* NULL for GET */
	const char *cacert;  /* NULL for the system's authorities */
	const char *address; /* where to connect in place of the URL's host, or NULL */
	int64_t timeout_us;
	const volatile sig_atomic_t *stop; /* ends a request early */
};

struct probe_result {
	struct probe_sample sample;
	int64_t at;
	char address[RECORD_ADDRESS_SIZE];
	const char *problem; /* one word of those in docs/probe.md, or NULL */
	char error[512];     /* may quote the server: escape it */
};

/* False, with the cause in `result->error`, where the settings allow no request at all. */
bool probe_request(const struct probe_settings *settings, struct probe_result *result);
