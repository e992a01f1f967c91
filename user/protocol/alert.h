/* TLS alerts, as far as they can be read without a key. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TLS_HEADER_SIZE 5
#define TLS_ALERT_SIZE 2

/* TLS 1.3 hides a record's type, but its size shows it: content, a type byte, a 16-byte tag. */
#define TLS13_OVERHEAD 17
#define TLS13_JAVA_PADDING 16 /* which the JDK adds to every record */
#define TLS13_FINISHED_SIZE(has_sha384) ((has_sha384) ? 4 + 48 : 4 + 32)

enum tls_record_type {
	TLS_CHANGE_CIPHER = 20,
	TLS_ALERT = 21,
	TLS_HANDSHAKE_RECORD = 22,
	TLS_ENCRYPTED = 23
};

/* One of these two, or ALERT_READABLE plus the alert's number. */
enum {
	ALERT_NONE,
	ALERT_ENCRYPTED,
	ALERT_READABLE
};

/*
 * The alert that a record holds. `length` counts the bytes at hand: the header and, where that says
 * TLS_ALERT and TLS_ALERT_SIZE, the content. No other content is looked at.
 */
unsigned alert_in_record(const uint8_t *record, size_t length);

/* Its name in the TLS registry, else its number; "encrypted"; or "" for ALERT_NONE. */
void alert_name(unsigned alert, char *name, size_t size);
