#include "protocol/alert.h"

#include <stdio.h>

#include "base/array.h"
#include "protocol/parser.h"

#define TLS13_ALERT_SIZE (TLS_ALERT_SIZE + TLS13_OVERHEAD)

static const char *const names[] = {
	[0] = "close_notify",
	[10] = "unexpected_message",
	[20] = "bad_record_mac",
	[21] = "decryption_failed",
	[22] = "record_overflow",
	[30] = "decompression_failure",
	[40] = "handshake_failure",
	[41] = "no_certificate",
	[42] = "bad_certificate",
	[43] = "unsupported_certificate",
	[44] = "certificate_revoked",
	[45] = "certificate_expired",
	[46] = "certificate_unknown",
	[47] = "illegal_parameter",
	[48] = "unknown_ca",
	[49] = "access_denied",
	[50] = "decode_error",
	[51] = "decrypt_error",
	[60] = "export_restriction",
	[70] = "protocol_version",
	[71] = "insufficient_security",
	[80] = "internal_error",
	[86] = "inappropriate_fallback",
	[90] = "user_canceled",
	[100] = "no_renegotiation",
	[109] = "missing_extension",
	[110] = "unsupported_extension",
	[111] = "certificate_unobtainable",
	[112] = "unrecognized_name",
	[113] = "bad_certificate_status_response",
	[114] = "bad_certificate_hash_value",
	[115] = "unknown_psk_identity",
	[116] = "certificate_required",
	[120] = "no_application_protocol",
};

unsigned alert_in_record(const uint8_t *record, size_t length)
{
	if (length < TLS_HEADER_SIZE || record[1] != 3)
		return ALERT_NONE;
	size_t size = big_endian(record + 3, 2);

	if (record[0] == TLS_ALERT && size == TLS_ALERT_SIZE && length >= TLS_HEADER_SIZE + size)
		return ALERT_READABLE + record[TLS_HEADER_SIZE + 1];
	if (record[0] == TLS_ALERT ||
	    (record[0] == TLS_ENCRYPTED &&
	     (size == TLS13_ALERT_SIZE || size == TLS13_ALERT_SIZE + TLS13_JAVA_PADDING)))
		return ALERT_ENCRYPTED;
	return ALERT_NONE;
}

void alert_name(unsigned alert, char *name, size_t size)
{
	unsigned number = alert - ALERT_READABLE;

	if (alert < ALERT_READABLE)
		snprintf(name, size, "%s", alert == ALERT_ENCRYPTED ? "encrypted" : "");
	else if (number < ARRAY_SIZE(names) && names[number])
		snprintf(name, size, "%s", names[number]);
	else
		snprintf(name, size, "%u", number);
}
