/* What an encrypted TLS record can hold, judging by its type and its size alone. */
#pragma once

#include "protocol/records.h"

/* How one connection's records are wrapped. */
struct shapes {
	bool is_known;	  /* its handshake was seen */
	bool hides_types; /* it is known to be TLS 1.3 */
	uint8_t overhead; /* that the client's records add to their plaintext, at the least */
};

#define SHAPES_UNKNOWN ((struct shapes){.overhead = 16})

/* Learns them from the client's Finished, whose plaintext has a known size. */
struct shapes shapes_by_finished(const struct record_part *finished, bool has_sha384);

/*
 * Whether it is TLS's own: an alert, a key update or a handshake message. Inside a request, a key
 * update is not told from the last chunk of a body, which has the same size.
 */
bool shapes_is_control(const struct shapes *shapes, const struct record_part *part, bool is_clients,
		       bool is_in_request);

/* These take the size of one of the client's records. */
bool shapes_may_start_request(const struct shapes *shapes, unsigned size);
bool shapes_is_http2_preface(const struct shapes *shapes, unsigned size);
bool shapes_is_http2_ack(const struct shapes *shapes, unsigned size);

/* These take the size of one of the server's. With `may_be_http2`, more are too short. */
bool shapes_may_start_answer(const struct shapes *shapes, unsigned size, bool may_be_http2);
bool shapes_is_continue(const struct shapes *shapes, unsigned size);
