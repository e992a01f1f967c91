#include "collector/printer.h"

#include <string.h>

#include "record/sorter.h"

static void add_to_loss(struct loss *sum, const struct loss *loss)
{
	sum->other_requests = judge_lost_others(sum) + judge_lost_others(loss) ?: NUMBER_NULL;
	sum->events += loss->events;
}

static void hold_loss(struct printer *printer, const struct record *record)
{
	size_t i = 0;

	while (i < printer->held_count &&
	       strcmp(printer->held[i].loss.where, record->loss.where) != 0)
		i++;
	if (i < printer->held_count)
		add_to_loss(&printer->held[i].loss, &record->loss);
	else if (i < PRINTER_HELD_MAX)
		printer->held[printer->held_count++] = *record;
}

void printer_add(void *state, const struct record *record)
{
	struct printer *printer = state;

	if (printer->print(printer, record))
		return;
	if (record->type == RECORD_LOSS)
		hold_loss(printer, record);
	else if (sorter_is_no_evidence(record))
		printer->lost.other_requests++;
	else
		printer->lost.evidence++;
}

void printer_tick(void *state)
{
	struct printer *printer = state;

	while (printer->held_count &&
	       printer->print(printer, &printer->held[printer->held_count - 1]))
		printer->held_count--;
	console_flush(printer->console);
}

struct sink_loss printer_take_lost(void *state)
{
	struct printer *printer = state;
	struct sink_loss lost = printer->lost, none = {0};

	printer->lost = none;
	/* A stdout that has failed is reported once, by a warning, and not as endless loss. */
	return console_error(printer->console) ? none : lost;
}

void printer_finish(void *state, const struct sink_ending *ending)
{
	(void)ending;
	printer_tick(state);
}
