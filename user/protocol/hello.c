#include "protocol/hello.h"

#include "base/array.h"
#include "protocol/parser.h"

#define CLIENT_HELLO 1
#define SERVER_HELLO 2
#define VERSION_AND_RANDOM_SIZE 34
#define AES_256_GCM_SHA384 0x1302
#define EXTENSION_ALPN 16
#define EXTENSION_PSK_MODES 45
#define NAME_H2 0x6832

/* The numbers that are read, in their order. Whatever lies between two of them is skipped. */
enum field {
	FIELD_MESSAGE,	   /* its type, and its length in three bytes */
	FIELD_SESSION,	   /* the length of the id */
	FIELD_CIPHERS,	   /* the length of a client's list, or a server's choice */
	FIELD_COMPRESSION, /* likewise */
	FIELD_EXTENSIONS,  /* their length */
	FIELD_EXTENSION,   /* one's type and length */
	FIELD_NAME_LENGTH, /* of a protocol in ALPN */
	FIELD_SHORT_NAME,  /* one that has the length of "h2" */
	FIELD_END,
	FIELD_COUNT
};

static const uint8_t sizes[] = {
	[FIELD_MESSAGE] = 4,	 [FIELD_SESSION] = 1,	 [FIELD_CIPHERS] = 2,
	[FIELD_COMPRESSION] = 1, [FIELD_EXTENSIONS] = 2, [FIELD_EXTENSION] = 4,
	[FIELD_NAME_LENGTH] = 1, [FIELD_SHORT_NAME] = 2, [FIELD_END] = 0,
};
ARRAY_COVERS(sizes, FIELD_COUNT);

static enum field after_name(struct hello *hello, uint32_t size)
{
	if (size > hello->extension_left)
		return FIELD_END;
	hello->extension_left -= size;
	return hello->extension_left ? FIELD_NAME_LENGTH : FIELD_EXTENSION;
}

static enum field take_extension(struct hello *hello, uint16_t type, uint16_t size)
{
	hello->can_resume |= type == EXTENSION_PSK_MODES;
	hello->extension_left = size;
	hello->skip = type == EXTENSION_ALPN ? 2 : size; /* ALPN starts with its list's length */
	return after_name(hello, hello->skip);
}

/* Returns the next field. */
static enum field take_field(struct hello *hello, uint32_t value)
{
	switch ((enum field)hello->field) {
	case FIELD_MESSAGE:
		hello->is_client = value >> 24 == CLIENT_HELLO;
		hello->left = value & 0xffffff;
		hello->skip = VERSION_AND_RANDOM_SIZE;
		return hello->is_client || value >> 24 == SERVER_HELLO ? FIELD_SESSION : FIELD_END;
	case FIELD_SESSION:
		hello->skip = value;
		return FIELD_CIPHERS;
	case FIELD_CIPHERS:
		hello->has_sha384 = !hello->is_client && value == AES_256_GCM_SHA384;
		hello->skip = hello->is_client ? value : 0;
		return FIELD_COMPRESSION;
	case FIELD_COMPRESSION:
		hello->skip = hello->is_client ? value : 0;
		return FIELD_EXTENSIONS;
	case FIELD_EXTENSIONS:
		return FIELD_EXTENSION;
	case FIELD_EXTENSION:
		return take_extension(hello, value >> 16, value & 0xffff);
	case FIELD_NAME_LENGTH:
		if (value == sizes[FIELD_SHORT_NAME])
			return FIELD_SHORT_NAME;
		hello->names_other = true;
		hello->skip = value;
		return after_name(hello, 1 + value);
	case FIELD_SHORT_NAME:
		hello->names_http2 |= value == NAME_H2;
		hello->names_other |= value != NAME_H2;
		return after_name(hello, 1 + sizes[FIELD_SHORT_NAME]);
	default:
		return FIELD_END;
	}
}

static void take_byte(struct hello *hello, uint8_t byte)
{
	hello->value = hello->value << 8 | byte;
	if (++hello->gathered < sizes[hello->field])
		return;
	hello->field = take_field(hello, hello->value);
	hello->value = hello->gathered = 0;
}

void hello_feed(struct hello *hello, const uint8_t *data, size_t length)
{
	struct input input = {data, length, 0};

	while (input.length && hello->field != FIELD_END) {
		bool is_inside = hello->field != FIELD_MESSAGE;
		struct input taken = input_take(&input, hello->skip ?: 1);

		if ((is_inside && taken.length > hello->left) || (!hello->skip && !taken.data)) {
			hello->field = FIELD_END;
			return;
		}
		hello->left -= is_inside ? taken.length : 0;
		if (hello->skip)
			hello->skip -= taken.length;
		else
			take_byte(hello, *taken.data);
	}
}
