#include "base/gb18030.h"

#include <stdint.h>
#include <utf8proc.h>

#include "base/array.h"

#define LEAD_MIN 0x81
#define LEADS 126
#define TRAIL_MIN 0x40
#define TRAILS 191
#define PAIRS (LEADS * TRAILS)
/* Of the codes of four bytes, the first cover what is left below U+10000. */
#define LISTED_QUADS 39420
/* From 90 30 81 30 on, they are U+10000 to U+10FFFF in order. */
#define FIRST_ORDERED_QUAD 189000
#define ORDERED_QUADS 0x100000

static const uint32_t characters[] = {
#include <gb18030_table.h>
};
ARRAY_COVERS(characters, PAIRS + LISTED_QUADS);

static uint32_t character_of_quad(unsigned quad)
{
	if (quad < LISTED_QUADS)
		return characters[PAIRS + quad];
	quad -= FIRST_ORDERED_QUAD;
	return quad < ORDERED_QUADS ? 0x10000 + quad : 0;
}

/* Reads one code that is not ASCII, and gives its size. Returns 0 if it is bad or cut. */
static uint32_t read_code(const unsigned char *code, size_t length, size_t *size)
{
	if (length < 2)
		return 0;

	/* These are unsigned, so a byte below its range is also over it. */
	unsigned lead = code[0] - LEAD_MIN, trail = code[1] - TRAIL_MIN, digit = code[1] - '0';

	*size = trail < TRAILS ? 2 : 4;
	if (lead >= LEADS || length < *size)
		return 0;
	if (trail < TRAILS)
		return characters[lead * TRAILS + trail];

	unsigned third = code[2] - LEAD_MIN, last = code[3] - '0';

	if (digit > 9 || third >= LEADS || last > 9)
		return 0;
	return character_of_quad(((lead * 10 + digit) * LEADS + third) * 10 + last);
}

size_t gb18030_to_utf8(const char *text, size_t length, char **out)
{
	const unsigned char *bytes = (const unsigned char *)text;
	size_t taken = 0;

	while (taken < length) {
		size_t size = 1;
		uint32_t character = bytes[taken];

		if (character >= 0x80 &&
		    !(character = read_code(bytes + taken, length - taken, &size)))
			break;
		*out += utf8proc_encode_char((utf8proc_int32_t)character, (utf8proc_uint8_t *)*out);
		taken += size;
	}
	return taken;
}
