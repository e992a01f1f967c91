/* One direction's HTTP/2 header blocks, through libnghttp2, with its memory counted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hpack;

struct hpack_field {
	const uint8_t *name, *value;
	size_t name_length, value_length;
};

struct hpack *hpack_new(void);
/* Takes NULL too, and leaves NULL behind. */
void hpack_free(struct hpack **hpack);
size_t hpack_memory(const struct hpack *hpack);

/* Between blocks: keeps only the text of the table, until hpack_wake. Both take NULL too. */
void hpack_rest(struct hpack **hpack);
/* False, with NULL left behind, if the table is lost. */
bool hpack_wake(struct hpack **hpack);

/* `last`: these bytes end the block. After a false, the table is lost and nothing more decodes. */
bool hpack_feed(struct hpack *hpack, const uint8_t *data, size_t length, bool last,
		void (*take)(void *context, const struct hpack_field *field), void *context);
