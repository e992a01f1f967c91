/*
 * Reads what precedes the requests on an accepted socket, from the raw bytes that the server
 * reads: a PROXY protocol header (v1 or v2), if any, and then the records of a TLS handshake, if
 * any. It decrypts nothing; record types and lengths show where the client's handshake ends.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum preamble_state {
	PREAMBLE_START,	    /* undecided, or inside a PROXY header */
	PREAMBLE_PLAIN,	    /* not TLS; plaintext starts at `payload_offset` */
	PREAMBLE_HANDSHAKE, /* a ClientHello starts at `payload_offset` */
	PREAMBLE_FINISHED,  /* the client's Finished ends before `finished_offset` */
	PREAMBLE_ALERT,	    /* the client sent an alert instead of finishing */
	PREAMBLE_LOST,	    /* a TLS handshake whose records could not be followed */
};

/* Starts zeroed. */
struct preamble {
	enum preamble_state state;
	uint64_t payload_offset;
	uint64_t finished_offset;
	/* After FINISHED, the client has begun a record that is too large for an alert. */
	bool has_application_data;
	uint8_t encrypted_records; /* that came before a Finished could be told by its size */
	unsigned alert;		   /* the client's first, before any such record; see alert.h */

	bool has_source;	    /* from the PROXY header */
	uint8_t source_address[16]; /* IPv4 is mapped */
	uint16_t source_port;

	/*
	 * On reaching PLAIN: bytes of earlier feeds that were held back because they might have
	 * begun a PROXY header ("P", then "OST"). They come before the rest of the plaintext.
	 */
	uint8_t held[108];
	size_t held_length;

	/* The rest is preamble.c's own. */
	uint64_t fed, skip, finishes_at;
	bool changed_cipher;
};

/*
 * Returns how many leading bytes of `data` are not plaintext: all of them, unless PLAIN. `data` is
 * NULL for bytes that were not captured, which is harmless inside a TLS record's content.
 */
size_t preamble_feed(struct preamble *preamble, const uint8_t *data, size_t length);
