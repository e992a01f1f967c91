/* What is left of a request after a proxy has rewritten it. Only hashes are kept. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "protocol/protocol.h"

#define FINGERPRINT_HEADERS_MAX 14

struct body_print {
	uint64_t length, hash;
	bool is_whole;
	bool has_gap; /* some of the bytes that the hash should cover were not captured */
};

/* Starts zeroed. */
struct fingerprint {
	char method[24];
	int64_t declared_length; /* or -1 */
	struct body_print body;
	uint64_t target_hash;
	uint16_t remote_port;
	uint8_t header_count;
	uint32_t headers[FINGERPRINT_HEADERS_MAX];
	XXH64_state_t hashing;
};

void fingerprint_header(struct fingerprint *print, const char *name, size_t name_length,
			const char *value, size_t value_length);
void fingerprint_head(struct fingerprint *print, const struct protocol_head *head, uint64_t seed);
/* `data` is NULL for bytes that were not captured, or are not worth hashing. */
void fingerprint_body(struct fingerprint *print, const uint8_t *data, size_t length);
void fingerprint_end(struct fingerprint *print);

bool fingerprint_is_hashed(const struct fingerprint *print);

/* Whether `forwarded` may be a proxy's copy of `received`, by all that is known of them so far. */
bool fingerprint_matches(const struct fingerprint *received, const struct fingerprint *forwarded);

/* Whether both have a header that `other` does not have. */
bool fingerprint_shares_more(const struct fingerprint *a, const struct fingerprint *b,
			     const struct fingerprint *other);
