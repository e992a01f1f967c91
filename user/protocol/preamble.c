#include "protocol/preamble.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/parser.h"
#include "protocol/records.h"

#define V1_SIGNATURE "PROXY "
#define V1_LINE_MAX 107
#define V2_SIGNATURE "\r\n\r\n\0\r\nQUIT\n"
#define V2_HEADER_SIZE 16
#define V2_PROXY_COMMAND 0x21

#define TLS_SAMPLE_SIZE 6

/* Early data, or a client certificate and its proof, come before Finished. */
#define TLS13_RECORDS_BEFORE_FINISHED_MAX 4

static void set_source(struct preamble *preamble, const void *address, size_t size, uint16_t port)
{
	static const uint8_t mapped[16] = {[10] = 0xff, [11] = 0xff};

	memcpy(preamble->source_address, mapped, sizeof(mapped));
	memcpy(preamble->source_address + sizeof(mapped) - size, address, size);
	preamble->source_port = port;
	preamble->has_source = true;
}

/* "PROXY TCP4 192.0.2.1 192.0.2.2 56324 443\r\n", or "PROXY UNKNOWN", which names no source. */
static void read_v1(struct preamble *preamble)
{
	char version, source[INET6_ADDRSTRLEN], port_text[7];
	uint8_t address[16];

	preamble->held[preamble->held_length] = '\0';
	if (sscanf((char *)preamble->held, "PROXY TCP%c %45s %*s %6[0-9]", &version, source,
		   port_text) != 3)
		return;

	unsigned long port = strtoul(port_text, NULL, 10);

	if (port <= UINT16_MAX &&
	    inet_pton(version == '4' ? AF_INET : AF_INET6, source, address) == 1)
		set_source(preamble, address, version == '4' ? 4 : 16, port);
}

/* The size of one address in a v2 header; 0 for a health check or a unix socket. */
static size_t v2_address_size(const uint8_t *header)
{
	size_t size = header[13] >> 4 == 1 ? 4 : header[13] >> 4 == 2 ? 16 : 0;

	return header[12] == V2_PROXY_COMMAND && big_endian(header + 14, 2) >= 2 * size + 4 ? size
											    : 0;
}

/* Judges the held bytes as a PROXY header. On YES they are all of it that needs reading. */
static enum opening read_proxy_header(struct preamble *preamble)
{
	const uint8_t *held = preamble->held;
	size_t length = preamble->held_length;
	enum opening opening = opening_with(held, length, V1_SIGNATURE, sizeof(V1_SIGNATURE) - 1);

	if (opening == OPENING_YES && held[length - 1] == '\n') {
		read_v1(preamble);
		return OPENING_YES;
	}
	if (opening != OPENING_NO)
		return length < V1_LINE_MAX ? OPENING_MAYBE : OPENING_NO;

	if (opening_with(held, length, V2_SIGNATURE, sizeof(V2_SIGNATURE) - 1) == OPENING_NO)
		return OPENING_NO;
	if (length < V2_HEADER_SIZE)
		return OPENING_MAYBE;

	size_t size = v2_address_size(held);

	if (size && length < V2_HEADER_SIZE + 2 * size + 4)
		return OPENING_MAYBE;
	if (size)
		set_source(preamble, held + V2_HEADER_SIZE, size,
			   big_endian(held + V2_HEADER_SIZE + 2 * size, 2));
	preamble->skip = V2_HEADER_SIZE + big_endian(held + 14, 2) - length;
	return OPENING_YES;
}

/* Takes one more byte of the connection's start. */
static void read_start(struct preamble *preamble, struct input *input)
{
	preamble->held[preamble->held_length++] = *input_take(input, 1).data;

	enum opening tls = opening_with(preamble->held, preamble->held_length, "\26\3", 2);
	enum opening proxy = preamble->payload_offset ? OPENING_NO : read_proxy_header(preamble);

	if (tls == OPENING_YES) {
		preamble->state = PREAMBLE_HANDSHAKE;
	} else if (proxy == OPENING_YES) {
		preamble->payload_offset = input->offset + preamble->skip;
		preamble->held_length = 0;
	} else if (tls == OPENING_NO && proxy == OPENING_NO) {
		preamble->state = PREAMBLE_PLAIN;
	}
}

/* After a HelloRetryRequest, a second ClientHello follows ChangeCipherSpec in the clear. */
static bool is_client_hello(const uint8_t *sample)
{
	return sample[0] == 1 && sample[1] == 0 && sample[4] == 3 && sample[5] == 3;
}

static bool is_tls13_finished(size_t size)
{
	return size == TLS13_FINISHED_SIZE(false) + TLS13_OVERHEAD ||
	       size == TLS13_FINISHED_SIZE(true) + TLS13_OVERHEAD ||
	       size == TLS13_FINISHED_SIZE(true) + TLS13_OVERHEAD + TLS13_JAVA_PADDING;
}

static void judge_record(struct preamble *preamble, uint8_t type, size_t size, uint64_t end_offset)
{
	unsigned alert = alert_in_record(preamble->held, preamble->held_length);

	if (!preamble->alert)
		preamble->alert = alert;
	if (preamble->state == PREAMBLE_FINISHED) {
		preamble->has_application_data = !alert;
	} else if (alert) {
		preamble->state = PREAMBLE_ALERT;
	} else if (type == TLS_CHANGE_CIPHER) {
		preamble->changed_cipher = true;
	} else if (type == TLS_HANDSHAKE_RECORD) {
		if (preamble->changed_cipher && size >= TLS_SAMPLE_SIZE &&
		    is_client_hello(preamble->held + TLS_HEADER_SIZE))
			preamble->changed_cipher = false;
		if (preamble->changed_cipher)
			preamble->finishes_at = end_offset;
	} else if (is_tls13_finished(size)) {
		preamble->finishes_at = end_offset;
	} else if (++preamble->encrypted_records > TLS13_RECORDS_BEFORE_FINISHED_MAX) {
		preamble->state = PREAMBLE_LOST;
	}
}

static void lose(struct preamble *preamble, struct input *input)
{
	if (preamble->state != PREAMBLE_FINISHED)
		preamble->state = PREAMBLE_LOST;
	preamble->skip = UINT64_MAX;
	input_take(input, input->length);
}

/* Takes one more byte of a record's header, of an alert, or of a handshake record's start. */
static void read_record(struct preamble *preamble, struct input *input)
{
	const uint8_t *held = preamble->held;

	preamble->held[preamble->held_length++] = *input_take(input, 1).data;
	if (preamble->held_length < TLS_HEADER_SIZE)
		return;

	size_t size = big_endian(held + 3, 2), sampled = preamble->held_length - TLS_HEADER_SIZE;

	if (!records_is_header(held)) {
		lose(preamble, input);
		return;
	}
	if (held[0] == TLS_HANDSHAKE_RECORD && preamble->changed_cipher &&
	    preamble->state == PREAMBLE_HANDSHAKE && sampled < size && sampled < TLS_SAMPLE_SIZE)
		return;
	if (held[0] == TLS_ALERT && size == TLS_ALERT_SIZE && sampled < size)
		return;
	preamble->skip = size - sampled;
	judge_record(preamble, held[0], size, input->offset + preamble->skip);
	preamble->held_length = 0;
}

static bool is_reading(const struct preamble *preamble)
{
	return preamble->state == PREAMBLE_START || preamble->state == PREAMBLE_HANDSHAKE ||
	       (preamble->state == PREAMBLE_FINISHED && !preamble->has_application_data);
}

size_t preamble_feed(struct preamble *preamble, const uint8_t *data, size_t length)
{
	struct input input = {data, length, preamble->fed};
	uint64_t feed_offset = preamble->fed;

	if (preamble->state == PREAMBLE_PLAIN)
		return 0;
	preamble->fed += length;
	while (input.length && is_reading(preamble)) {
		if (preamble->skip)
			preamble->skip -= input_take(&input, preamble->skip).length;
		else if (!input.data)
			lose(preamble, &input);
		else if (preamble->state == PREAMBLE_START)
			read_start(preamble, &input);
		else
			read_record(preamble, &input);

		if (preamble->state == PREAMBLE_HANDSHAKE &&
		    preamble->finishes_at == input.offset) {
			preamble->state = PREAMBLE_FINISHED;
			preamble->finished_offset = input.offset;
		}
	}
	if (preamble->state != PREAMBLE_PLAIN)
		return length;
	if (preamble->payload_offset < feed_offset) {
		preamble->held_length = feed_offset - preamble->payload_offset;
		return 0;
	}
	preamble->held_length = 0;
	return preamble->payload_offset - feed_offset;
}
