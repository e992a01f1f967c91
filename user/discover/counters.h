/* What the kernel has counted of a TCP connection, and what that shows of who spoke last. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tcp_counters {
	/* Each is accurate to a tick. With no data yet, it counts from the handshake. */
	uint32_t since_sent_ms, since_received_ms, since_acked_ms;
	uint32_t segments_sent, segments_received; /* those with data */
	uint32_t round_trip_us;			   /* smoothed */
	uint64_t bytes_sent, bytes_received;
};

enum speaker {
	SPEAKER_UNKNOWN, /* both spoke in one tick */
	SPEAKER_THIS_END,
	SPEAKER_OTHER_END,
};

/* Takes the kernel's struct tcp_info, of any version. */
struct tcp_counters counters_read(const void *info, size_t size);

/* The same as the other end would count them, but for its acknowledgements. */
struct tcp_counters counters_mirror(const struct tcp_counters *counters);

enum speaker counters_last_speaker(const struct tcp_counters *counters);

/*
 * For SPEAKER_UNKNOWN: whether a keep-alive probe has wiped out the time of the last
 * acknowledgement, and the round-trip time suggests that it came late, as it does with no reply.
 */
bool counters_suggest_no_reply(const struct tcp_counters *counters);
