/* What a ClientHello or a ServerHello says in the clear of the traffic that will follow it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. No byte of the hello is kept. */
struct hello {
	/* By ALPN: among a client's offers, or a TLS 1.2 server's choice. */
	bool names_http2, names_other;
	bool can_resume; /* a client has a use for TLS 1.3's session tickets */
	bool has_sha384; /* a server chose TLS 1.3's one cipher with a 48-byte hash */

	/* The rest is hello.c's own. */
	bool is_client;
	uint8_t field, gathered;
	uint16_t extension_left;
	uint32_t value, skip, left;
};

/* Takes the content of the first handshake records. `data` is NULL where it was not captured. */
void hello_feed(struct hello *hello, const uint8_t *data, size_t length);
