/* The timeline's bounds and timers. docs/security.md says what happens past each bound. */
#pragma once

#define MS_NS 1000000ULL
#define SECOND_NS 1000000000ULL

/* Everything that the timeline allocates. conn/room.h says what gives way at this limit. */
#define TIMELINE_BYTES_MAX (20 << 20)
/*
 * Connections and exchanges get this much of what the fixed tables leave. The rest is for the holes
 * between malloc's blocks, which floods of one kind after another make over half as large as the
 * blocks. tests/tools/look_cost.c measures that.
 */
#define TIMELINE_FILL_PERCENT 60
#define STUBS_MAX 32768	     /* more connections than the kernel side follows */
#define ARRIVALS_MAX 32	     /* unread packets kept apart, for each connection */
#define EARLY_FLOWS 2048     /* flows with packets and no known socket yet */
#define EVENT_IDS_MAX 262144 /* remembered for `attempt`, and for probes with an id */
#define DIALS_MAX 2048	     /* upstream connections that carried no request, in each proxy */
#define WIRES_MAX 4096	     /* connections whose losses, or waits for the sender, are kept */
#define ISLANDS_MAX 6	     /* separate runs of bytes that came early, for each of those */
#define TRIES_MAX 16	     /* of one request */

/* Fewer bytes may be a TLS alert or an HTTP/2 control frame, and no request. */
#define REQUEST_BYTES_MIN 40
#define BODY_HASHED_BYTES (64 * 1024)
#define ANSWER_COPIED_BYTES (16 * 1024)

/* A request that is still open after this long is recorded as unfinished. */
#define OPEN_MAX_NS (300 * SECOND_NS)
/* A connection with no event for this long is packed, unless a callback may be open on it. */
#define QUIET_CONN_NS SECOND_NS
/* The same for one that was unpacked, and has had no new request since. */
#define STIRRED_CONN_NS (5 * MS_NS)
/* A quiet connection that could not be packed is tried again after this long. */
#define RESTING_CONN_NS (10 * SECOND_NS)
/* A longer wait for the sender to begin is idle time, and no part of the callback. */
#define SILENCE_NS SECOND_NS
/* No provider waits longer for an answer, so a handshake that is slower brings no callback. */
#define HANDSHAKE_MAX_NS (30 * SECOND_NS)
/* A sender that has sent its FIN may still be reading, so its record waits for an answer. */
#define FIN_WAIT_NS (700 * MS_NS)
/* An answered request waits for such a sender's reset, or for a body that is still coming. */
#define ANSWER_WAIT_NS (500 * MS_NS)
/* For this long after a loss, identical requests that overlap are all ambiguous. */
#define DOUBT_NS (30 * SECOND_NS)
/* Records that are counts gather for this long, so that a flood gives only a few. */
#define COALESCE_NS (500 * MS_NS)
