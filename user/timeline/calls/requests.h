/* When each app's requests began. Any open one may be what a call was made for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REQUEST_SLOTS 1024
#define REQUEST_PROCESS_SLOTS 256

/* Starts zeroed. A newer entry takes the slot of an older one. */
struct requests {
	struct open_request {
		uint64_t began_mono_ns;
		uint32_t tgid, path_hash;
	} open[REQUEST_SLOTS];
	uint64_t forgotten_mono_ns; /* when the latest began that had to give way */
	struct latest_requests {
		uint64_t began_mono_ns[2]; /* the latest, and the one before it */
		uint32_t tgid;
	} latest[REQUEST_PROCESS_SLOTS];
};

void requests_begin(struct requests *requests, uint32_t tgid, uint64_t began_mono_ns,
		    uint32_t path_hash);
void requests_end(struct requests *requests, uint32_t tgid, uint64_t began_mono_ns);

/* How many of the process's requests have begun since then: 0, 1, or 2 for any more. */
unsigned requests_since(const struct requests *requests, uint32_t tgid, uint64_t mono_ns);

/* Other open requests, and how many of those are for the same path. */
struct rivals {
	unsigned count, alike;
};

/* Those of `request` that began between these two times. */
struct rivals requests_rivals(const struct requests *requests, struct open_request request,
			      uint64_t from_mono_ns, uint64_t to_mono_ns);
