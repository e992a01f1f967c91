#include "discover/turns.h"

/* A PROXY header for IPv4 has up to 56 bytes. A balancer may send one and then wait. */
#define REQUEST_MIN_BYTES 57

static enum speaker last_speaker(const struct tcp_counters *counters,
				 const struct tcp_counters *other_end)
{
	enum speaker speaker = counters_last_speaker(counters);

	if (!speaker && other_end && counters_last_speaker(other_end) == SPEAKER_THIS_END)
		return SPEAKER_OTHER_END;
	return speaker;
}

enum turn turns_of_accepted(const struct tcp_counters *counters,
			    const struct tcp_counters *other_end)
{
	int64_t silence_ms = (int64_t)counters->since_sent_ms - counters->since_received_ms;

	if (!counters->segments_received || counters->since_received_ms * MS_US < OPEN_OVERDUE_US ||
	    counters->bytes_received < REQUEST_MIN_BYTES)
		return TURN_ANSWERED;
	if (!counters->segments_sent)
		return TURN_NEVER_ANSWERED;
	/* The server never speaks first, so it has answered a sender that spoke only once. */
	if (counters->segments_received == 1 || silence_ms <= -TURNS_MOMENT_MS)
		return TURN_ANSWERED;
	/* A connection of many tiny segments is a WebSocket or the like. */
	if (counters->bytes_received / counters->segments_received < REQUEST_MIN_BYTES)
		return TURN_ANSWERED;
	if (silence_ms >= TURNS_MOMENT_MS)
		return TURN_SENDER_LAST;
	switch (last_speaker(counters, other_end)) {
	case SPEAKER_THIS_END:
		return TURN_SERVER_JUST_LAST;
	case SPEAKER_OTHER_END:
		return TURN_SENDER_JUST_LAST;
	default:
		return TURN_TIED;
	}
}

static bool is_sql(enum service service)
{
	return service == SERVICE_POSTGRESQL || service == SERVICE_MYSQL;
}

/* The clients of these keep a question open for as long as there is no news. */
static bool is_polled(enum service service)
{
	return service == SERVICE_REDIS || service == SERVICE_MONGODB || service == SERVICE_AMQP ||
	       service == SERVICE_KAFKA;
}

/* A thread is blocked on the connection. */
static enum asking ask_blocked(const struct tcp_counters *counters, enum service service,
			       bool is_dedicated)
{
	if (is_polled(service))
		return is_dedicated ? ASKING_PERHAPS : ASKING_NONE;
	if (!counters)
		return ASKING_BLOCKED;

	enum speaker speaker = counters_last_speaker(counters);

	if (speaker == SPEAKER_THIS_END ||
	    (!speaker && counters->segments_sent > counters->segments_received))
		return is_sql(service) ? ASKING_QUERY : ASKING_BLOCKED;
	if (!speaker && counters_suggest_no_reply(counters))
		return ASKING_BLOCKED;
	/* A database has then answered, as it does a LISTEN. Others may have sent only TLS's
	 * tickets. */
	if (is_sql(service) ||
	    counters->since_sent_ms >= (int64_t)counters->since_received_ms + TURNS_MOMENT_MS)
		return ASKING_NONE;
	return is_dedicated ? ASKING_BLOCKED : ASKING_PERHAPS;
}

/* An event loop watches the connection, as it does an idle one. */
static enum asking ask_watched(const struct tcp_counters *counters, enum service service)
{
	enum speaker speaker = counters_last_speaker(counters);

	/* A log's connection is only written to. */
	if (speaker == SPEAKER_OTHER_END || is_polled(service) ||
	    (!counters->segments_received && counters->segments_sent > 2))
		return ASKING_NONE;
	if (!speaker && is_sql(service) && counters_suggest_no_reply(counters))
		return service == SERVICE_POSTGRESQL ? ASKING_ASKED : ASKING_PERHAPS;
	if (!speaker)
		return is_sql(service) && counters->segments_sent > counters->segments_received
			       ? ASKING_PERHAPS
			       : ASKING_NONE;
	/* MySQL does not answer the message that closes a prepared statement. */
	if (is_sql(service))
		return service == SERVICE_POSTGRESQL ? ASKING_QUERY : ASKING_PERHAPS;
	return !counters->segments_received ||
			       counters->since_received_ms >=
				       (int64_t)counters->since_sent_ms + TURNS_MOMENT_MS
		       ? ASKING_OPENED
		       : ASKING_ASKED;
}

enum asking turns_of_call(const struct tcp_counters *counters, enum service service,
			  enum reader reader, bool is_dedicated)
{
	if (reader == READER_THREAD)
		return ask_blocked(counters, service, is_dedicated);
	return counters && reader != READER_NONE ? ask_watched(counters, service) : ASKING_NONE;
}
