#include "discover/counters.h"

/* glibc's copy of struct tcp_info lacks the newer members, and the two headers exclude each other.
 */
#include <linux/tcp.h>
#include <string.h>

/* Linux delays an acknowledgement by 40 to 200 ms, and others by up to 500. */
#define DELAYED_ACK_MIN_MS 20
#define DELAYED_ACK_MAX_MS 600
/* One sample of 40 ms raises the smoothed round-trip time to an eighth of that. */
#define RAISED_ROUND_TRIP_US 5000

struct tcp_counters counters_read(const void *info, size_t size)
{
	struct tcp_info whole = {0};

	if (size)
		memcpy(&whole, info, size < sizeof(whole) ? size : sizeof(whole));
	return (struct tcp_counters){
		.since_sent_ms = whole.tcpi_last_data_sent,
		.since_received_ms = whole.tcpi_last_data_recv,
		.since_acked_ms = whole.tcpi_last_ack_recv,
		.segments_sent = whole.tcpi_data_segs_out,
		.segments_received = whole.tcpi_data_segs_in,
		.round_trip_us = whole.tcpi_rtt,
		.bytes_sent = whole.tcpi_bytes_sent,
		.bytes_received = whole.tcpi_bytes_received,
	};
}

struct tcp_counters counters_mirror(const struct tcp_counters *counters)
{
	return (struct tcp_counters){
		.since_sent_ms = counters->since_received_ms,
		.since_received_ms = counters->since_sent_ms,
		.since_acked_ms = counters->since_sent_ms,
		.segments_sent = counters->segments_received,
		.segments_received = counters->segments_sent,
		.bytes_sent = counters->bytes_received,
		.bytes_received = counters->bytes_sent,
	};
}

enum speaker counters_last_speaker(const struct tcp_counters *counters)
{
	int64_t ack_delay_ms = (int64_t)counters->since_sent_ms - counters->since_acked_ms;

	if (!counters->segments_sent)
		return counters->segments_received ? SPEAKER_OTHER_END : SPEAKER_UNKNOWN;
	if (!counters->segments_received || counters->since_sent_ms < counters->since_received_ms)
		return SPEAKER_THIS_END;
	if (counters->since_sent_ms > counters->since_received_ms)
		return SPEAKER_OTHER_END;
	/* A reply would have carried the acknowledgement. A late, bare one shows that none came. */
	return ack_delay_ms >= DELAYED_ACK_MIN_MS && ack_delay_ms <= DELAYED_ACK_MAX_MS
		       ? SPEAKER_THIS_END
		       : SPEAKER_UNKNOWN;
}

bool counters_suggest_no_reply(const struct tcp_counters *counters)
{
	return counters->since_sent_ms > (int64_t)counters->since_acked_ms + DELAYED_ACK_MAX_MS &&
	       counters->round_trip_us >= RAISED_ROUND_TRIP_US;
}
