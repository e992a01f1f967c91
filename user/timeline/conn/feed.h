/* When and where the bytes of one read or write were moved. The parser itself knows neither. */
#pragma once

#include "timeline/model/conn.h"

struct feed {
	struct joiner *joiner;
	struct conn *conn;
	bool is_request;	/* the bytes go from client to server */
	struct stamp stamp;	/* all 0 where the parser is told of a close, and gets no bytes */
	uint64_t read_mono_ns;	/* when they were read from the socket */
	uint64_t fed, offset;	/* where they start, for the parser and in the stream */
	uint32_t seq, last_seq; /* where they start and end on the wire; inexact under TLS */
};

/* The place on the wire of the byte at the parser's `offset`. Under TLS, `record_seq` serves. */
static inline uint32_t feed_seq(const struct feed *feed, uint64_t offset, uint32_t record_seq)
{
	return feed->conn->stream.is_decrypted ? record_seq
					       : feed->seq + (uint32_t)(offset - feed->fed);
}
