#include "base/utf8.h"

#include <string.h>

#define REPLACEMENT 0xfffd

size_t utf8_decode(const char *text, size_t length, uint32_t *character)
{
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
	const unsigned char *bytes = (const unsigned char *)text;

	*character = REPLACEMENT;
	if (!length)
		return 0;
	if (bytes[0] < 0x80) {
		*character = bytes[0];
		return 1;
	}

	size_t count = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t value = bytes[0] & (0x7f >> count);

	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || count > length)
		return 1;
	for (size_t i = 1; i < count; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 1;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < least[count] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 1;
	*character = value;
	return count;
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
