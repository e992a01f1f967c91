/* Prints records on stdout in a sink's format, and counts those that find no room there. */
#pragma once

#include "collector/console.h"
#include "collector/sink.h"

#define PRINTER_LOSS_WHERE "stdout"
#define PRINTER_HELD_MAX 8 /* at least the number of places that a `loss` record can name */

/*
 * A sink that prints has this as the first member of its state, and can then use the functions
 * below as its own. It sets `console` and `print`, and zeroes the rest.
 */
struct printer {
	struct console *console;
	/* Gives the record's text to the console. Returns false if there was no room for it. */
	bool (*print)(struct printer *printer, const struct record *record);
	struct sink_loss lost;
	struct record held[PRINTER_HELD_MAX]; /* `loss` records that wait for room */
	size_t held_count;
};

/* A `loss` record is never lost. It is held, and added to by later ones from the same place. */
record_sink printer_add;
/* Prints the held records if there is room now, and sends what has been printed on its way. */
void printer_tick(void *state);
struct sink_loss printer_take_lost(void *state);
void printer_finish(void *state, const struct sink_ending *ending);
