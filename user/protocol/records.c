#include "protocol/records.h"

#include "protocol/parser.h"

#define RECORD_SIZE_MAX (16384 + 2048)

bool records_is_header(const uint8_t *header)
{
	return header[0] >= TLS_CHANGE_CIPHER && header[0] <= TLS_ENCRYPTED && header[1] == 3 &&
	       big_endian(header + 3, 2) <= RECORD_SIZE_MAX;
}

/* Returns false if more bytes are needed. */
static bool take_header(struct records *records, struct input *input)
{
	if (!input->data || (records->is_lost && input->length < TLS_HEADER_SIZE)) {
		records->is_lost = true;
		return true;
	}
	if (!input_gather(input, records->header, &records->header_length, TLS_HEADER_SIZE))
		return false;
	records->is_lost = !records_is_header(records->header);
	records->left = big_endian(records->header + 3, 2);
	return true;
}

static bool take_part(struct records *records, struct input *input, struct record_part *part)
{
	*part = (struct record_part){.is_first = records->header_length < TLS_HEADER_SIZE};
	if (!input->length || (part->is_first && !take_header(records, input)))
		return false;
	if (records->is_lost) {
		part->length = input_take(input, input->length).length;
		records->header_length = records->left = 0;
		return true;
	}
	struct input content = input_take(input, records->left);

	part->type = records->header[0];
	part->size = big_endian(records->header + 3, 2);
	part->data = content.data;
	part->length = content.length;
	records->left -= content.length;
	if (!records->left)
		records->header_length = 0;
	return true;
}

bool records_next(struct records *records, const uint8_t **data, size_t *length,
		  struct record_part *part)
{
	struct input input = {*data, *length, 0};
	bool has_part = take_part(records, &input, part);

	*data = input.data;
	*length = input.length;
	return has_part;
}
