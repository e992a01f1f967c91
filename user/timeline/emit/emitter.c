#include "timeline/emit/emitter.h"

void emitter_start_record(const struct emitter *emitter, struct record *record,
			  enum record_type type)
{
	record_init(record, type);
	memcpy(record->host, emitter->host, sizeof(record->host));
}

void emitter_send(const struct emitter *emitter, const struct record *record)
{
	const struct timeline_options *options = &emitter->model->options;

	options->emit(options->context, record);
}

int64_t emitter_wall_offset_ns(const struct emitter *emitter, uint64_t mono_ns)
{
	const struct timeline_options *options = &emitter->model->options;

	return options->wall_offset_ns(options->context, mono_ns);
}

static char *put_hex(char *out, uint64_t number, int digits)
{
	while (digits--)
		*out++ = "0123456789abcdef"[number >> 4 * digits & 15];
	return out;
}

void emitter_callback_id(const struct emitter *emitter, uint64_t number, char id[RECORD_ID_SIZE])
{
	id = put_hex(id, emitter->model->options.run_id, 16);
	*id++ = '-';
	*put_hex(id, number, 10) = '\0';
}
