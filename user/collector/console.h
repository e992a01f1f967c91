/* The stdout and stderr of a running trace. Until console_linger, nothing here waits for either. */
#pragma once

#include <signal.h>

#include "base/zone.h"
#include "diagnose/diagnosis.h"
#include "view/terminal/summary.h"

struct console;

/* Starts two threads. The caller has blocked `stop_signals`. NULL with errno on failure. */
struct console *console_open(bool json, bool quiet, const struct zone *zone,
			     const sigset_t *stop_signals);

/* Waits for the readers, and returns the errno with which stdout failed, or 0. Takes NULL. */
int console_close(struct console *console);

/* cli_warn, for any thread. While a console is open, a line that finds no room is dropped. */
__attribute__((format(printf, 1, 2))) void console_warn(const char *format, ...);

void console_print_header(struct console *console);

/* A record that finds no room is counted. A loss record is kept instead, until there is room. */
void console_add(struct console *console, const struct record *record);
void console_flush(struct console *console);

/* Records dropped since the last call. */
int64_t console_take_lost(struct console *console);

/* The errno with which stdout failed, or 0. */
int console_error(struct console *console);

/* Whether a stop signal is pending. From then on, a reader that rests for 5 s is given up. */
bool console_is_told_to_stop(const struct console *console);

/* From now on a record waits for room, after a call to `before_waiting`. */
void console_linger(struct console *console, void (*before_waiting)(void *context), void *context);

void console_print_summary(struct console *console, const struct tally *tally,
			   const struct record *summary, int64_t elapsed_us,
			   const struct verdict *verdict);
