#include "base/utf8.h"

#include <string.h>
#include <utf8proc.h>

#define REPLACEMENT 0xfffd

size_t utf8_decode(const char *text, size_t length, uint32_t *character)
{
	utf8proc_int32_t decoded;

	/* Most text is ASCII, and every record's texts pass through here. */
	if (length && (signed char)*text >= 0) {
		*character = (unsigned char)*text;
		return 1;
	}

	utf8proc_ssize_t taken = utf8proc_iterate((const utf8proc_uint8_t *)text,
						  (utf8proc_ssize_t)length, &decoded);

	*character = taken > 0 ? (uint32_t)decoded : REPLACEMENT;
	return taken < 0 ? 1 : (size_t)taken;
}

size_t utf8_copy(char *field, size_t field_size, const void *bytes, size_t length)
{
	const char *text = bytes;
	size_t used = 0;

	for (; used < length && used + 1 < field_size && (signed char)text[used] > 0; used++)
		field[used] = text[used];
	for (size_t i = used; i < length;) {
		uint32_t character;
		size_t taken = utf8_decode(text + i, length - i, &character);
		int bad = !character || character == REPLACEMENT;
		size_t size = bad ? 3 : taken;

		if (used + size >= field_size)
			break;
		memcpy(field + used, bad ? "\xef\xbf\xbd" : text + i, size);
		used += size;
		i += taken;
	}
	field[used] = '\0';
	return used;
}
