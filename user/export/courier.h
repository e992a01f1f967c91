/* Posts batches to one URL, and tries again through an outage. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/complaint.h"

#define COURIER_FOREVER INT64_MAX

struct courier_options {
	const char *url, *cacert;
	const char *headers_path; /* a file of "Name: value" lines, or NULL */
	int64_t patience_us;	  /* for one outage; 0 is the default */
	const volatile sig_atomic_t *stop;
	complaint *complain;
};

/* What a kind of server needs. The last two may be NULL. */
struct courier_protocol {
	const char *content_type;
	bool (*worth_retrying)(long status, const char *answer);
	const char *default_path; /* for a URL that has none */
	const char *query;	  /* added to the URL's own */
};

struct courier;

/* NULL after a complaint. */
struct courier *courier_open(const struct courier_options *options,
			     const struct courier_protocol *protocol);
/* Takes NULL. */
void courier_close(struct courier *courier);

/*
 * Returns the first 64 KB of a 2xx answer, which last until the next call. NULL once `stop` is set,
 * or after a complaint.
 */
const char *courier_post(struct courier *courier, const char *body, size_t length);

/*
 * The same, for a request that the export can do without. If the server refuses it, there is no
 * complaint, and `refusal` is set to the reason; otherwise to NULL.
 */
const char *courier_offer(struct courier *courier, const char *body, size_t length,
			  const char **refusal);

/* Sleeps, unless or until `stop` is set. */
void courier_pause(const volatile sig_atomic_t *stop, int64_t duration_us);
