/* TLS records and the hello in them. How the bytes are cut must not change what is found. */
#include <assert.h>

#include "protocol/hello.h"
#include "protocol/records.h"

static struct hello read_in_pieces(const uint8_t *data, size_t size, size_t piece_max)
{
	struct records records = {0};
	struct hello hello = {0};
	struct record_part part;

	for (size_t at = 0; at < size && !records.is_lost; at += piece_max) {
		const uint8_t *piece = data + at;
		size_t length = size - at < piece_max ? size - at : piece_max;

		while (records_next(&records, &piece, &length, &part)) {
			assert(!part.type || part.length <= part.size);
			if (part.type == TLS_HANDSHAKE_RECORD)
				hello_feed(&hello, part.data, part.length);
		}
		assert(!length);
	}
	return hello;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	struct hello whole = read_in_pieces(data + 1, size - 1, size);
	struct hello cut = read_in_pieces(data + 1, size - 1, data[0] % 16 + 1);

	assert(whole.names_http2 == cut.names_http2 && whole.names_other == cut.names_other &&
	       whole.can_resume == cut.can_resume && whole.has_sha384 == cut.has_sha384);
	return 0;
}
