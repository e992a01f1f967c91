/* A connection before its first plaintext: the PROXY header, the TLS handshake, their faults. */
#pragma once

#include "protocol/preamble.h"
#include "timeline/emit/emitter.h"

struct opening {
	struct preamble preamble;
	uint32_t first_seq;
	uint64_t last_read_mono_ns;
	uint64_t data_read_mono_ns; /* the first read of ciphertext after the handshake */
	unsigned server_alert;	    /* unless the sender had given up before it; see alert.h */
	bool is_bound;		    /* a probed TLS library has a session on this socket */
	bool has_read;
	bool has_answered_records; /* with more than an alert, though no Finished was seen */
};

/*
 * Takes raw bytes of the requests' direction. Returns how many leading ones are not plaintext.
 * `bytes` is NULL where they were not captured.
 */
size_t opening_request_bytes(struct conn *conn, const struct io_event *event, const uint8_t *bytes);

/* The server wrote raw bytes that are not plaintext. `bytes` may be NULL. */
void opening_answered(struct emitter *emitter, struct conn *conn, const struct io_event *event,
		      const uint8_t *bytes);

void opening_handshake(struct conn *conn, const struct event_head *event);

/* At its first plaintext from a TLS library: finds where and when the ciphertext of it was read. */
void opening_decrypted(struct conn *conn, const struct io_event *event, uint64_t *read_mono_ns);

/* At the close of an edge connection: counts one that carried no request, or none that was read. */
void opening_judge(struct emitter *emitter, struct conn *conn);

/* Frees the connection's opening, if it has one. */
void opening_drop(struct conn *conn);
