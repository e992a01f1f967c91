#include "timeline/emit/mark.h"

#include "base/array.h"

static const enum mark_name names[] = {
	[PROBE_ENTRY] = MARK_RECEIVED,
	[PROBE_DONE] = MARK_HANDLED,
	[PROBE_VISIBLE] = MARK_VISIBLE,
};
ARRAY_COVERS(names, PROBE_COUNT);

static void write_mark(const struct emitter *emitter, struct receipt *receipt, enum probe_kind kind,
		       uint64_t mono_ns, enum entry entry, enum handled_by by)
{
	struct record record;

	if (!mono_ns || !receipt->serial || receipt->given & 1 << kind)
		return;
	receipt->given |= 1 << kind;
	emitter_start_record(emitter, &record, RECORD_MARK);
	emitter_callback_id(emitter, receipt->number, record.mark.callback_id);
	record.mark.name = names[kind];
	record.mark.at = wall_us(mono_ns, receipt->wall_offset_ns);
	if (kind == PROBE_ENTRY)
		record.mark.entry = entry;
	if (kind == PROBE_DONE)
		record.mark.by = by;
	emitter_send(emitter, &record);
}

void mark_write_firing(const struct emitter *emitter, struct receipt *receipt, enum probe_kind kind,
		       uint64_t mono_ns, enum entry entry)
{
	write_mark(emitter, receipt, kind, mono_ns, entry, HANDLED_BY_PROBE);
}

/* Where no probe gives a stamp, the app's read stands for its entry, and its answer for done. */
static void write_stand_ins(const struct emitter *emitter, struct exchange *app)
{
	const struct timeline_options *options = &emitter->model->options;
	bool expects_entry = options->has_entry_probe || app->process->has_entry_probe;

	if (app->result || !expects_entry)
		mark_write_firing(emitter, &app->receipt, PROBE_ENTRY, app->request.began.mono_ns,
				  ENTRY_READ);
	if (app->result == HOP_ANSWERED && !options->has_done_probe)
		write_mark(emitter, &app->receipt, PROBE_DONE, app->answer.latest.mono_ns,
			   ENTRY_NULL, HANDLED_BY_RESPONSE);
}

void mark_write_missing(const struct emitter *emitter, struct exchange *exchange)
{
	const struct firings *firings = &exchange->firings;
	struct receipt *receipt = &exchange->receipt;

	if (!receipt->serial)
		return;
	mark_write_firing(emitter, receipt, PROBE_ENTRY, firings->mono_ns[PROBE_ENTRY],
			  firings->entry);
	if (exchange->role == EXCHANGE_AT_APP)
		write_stand_ins(emitter, exchange);
	for (int kind = PROBE_DONE; kind < PROBE_COUNT; kind++)
		mark_write_firing(emitter, receipt, kind, firings->mono_ns[kind], ENTRY_NULL);
}
