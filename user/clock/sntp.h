/* SNTP packets (RFC 4330), with no I/O. Times are nanoseconds on the local wall clock. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SNTP_PACKET_SIZE 48

enum sntp_result {
	SNTP_MEASURED,
	SNTP_FOREIGN, /* not an answer to this request: go on waiting */
	SNTP_UNSYNCED,
	SNTP_IMPOSSIBLE, /* its times contradict the round trip */
	SNTP_SLOW_DOWN,
	SNTP_DENIED,
	/* These two come from a socket, never from a packet. */
	SNTP_SILENT,
	SNTP_UNREACHABLE,
	SNTP_RESULT_COUNT
};

struct sntp_exchange {
	uint64_t nonce; /* sent as the transmit time, so that a blind forger must guess 64 bits */
	int64_t sent_ns, received_ns;
};

struct sntp_sample {
	int64_t offset_us; /* local minus reference */
	int64_t error_us;  /* half the round trip, plus the server's own distance from its source */
};

void sntp_write_request(uint8_t packet[SNTP_PACKET_SIZE], uint64_t nonce);

/* Sets `sample` only on SNTP_MEASURED. Any bytes are safe to pass. */
enum sntp_result sntp_read_reply(const uint8_t *packet, size_t size,
				 const struct sntp_exchange *exchange, struct sntp_sample *sample);

/* What went wrong and what to do, to follow the server's name. */
const char *sntp_problem(enum sntp_result result);
