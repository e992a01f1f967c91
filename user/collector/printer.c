#include "collector/printer.h"

#include <string.h>

static void hold_loss(struct printer *printer, const struct record *record)
{
	size_t i = 0;

	while (i < printer->held_count &&
	       strcmp(printer->held[i].loss.where, record->loss.where) != 0)
		i++;
	if (i < printer->held_count)
		printer->held[i].loss.events += record->loss.events;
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
	else
		printer->lost++;
}

void printer_tick(void *state)
{
	struct printer *printer = state;

	while (printer->held_count &&
	       printer->print(printer, &printer->held[printer->held_count - 1]))
		printer->held_count--;
	console_flush(printer->console);
}

int64_t printer_take_lost(void *state)
{
	struct printer *printer = state;
	int64_t lost = printer->lost;

	printer->lost = 0;
	/* A stdout that has failed is reported once, by a warning, and not as endless loss. */
	return console_error(printer->console) ? 0 : lost;
}

void printer_finish(void *state, const struct sink_ending *ending)
{
	(void)ending;
	printer_tick(state);
}
