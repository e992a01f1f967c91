/* Cuts one direction of a TLS connection into records, by their headers. It decrypts nothing. */
#pragma once

#include <stdbool.h>

#include "protocol/alert.h"

/* Starts zeroed, at a record's header. */
struct records {
	uint8_t header[TLS_HEADER_SIZE], header_length;
	uint16_t left; /* of the current record's content */
	bool is_lost;  /* a header was missed; the next feed that starts with one ends that */
};

/* Some or all of one record's content. */
struct record_part {
	uint8_t type;  /* enum tls_record_type, or 0 for bytes whose header was missed */
	uint16_t size; /* of the whole content */
	bool is_first;
	const uint8_t *data; /* NULL where it was not captured */
	size_t length;
};

/*
 * Takes the next part off the front of the bytes, and returns false once they are used up. `*data`
 * is NULL for bytes that were not captured. A record's first part comes with its header, and so may
 * be empty.
 */
bool records_next(struct records *records, const uint8_t **data, size_t *length,
		  struct record_part *part);

/* Whether a record is known to have begun and not ended. */
static inline bool records_are_cut(const struct records *records)
{
	return records->header_length != 0;
}

/* Whether these TLS_HEADER_SIZE bytes could be a record's header. */
bool records_is_header(const uint8_t *header);
