/*
 * The stdout and stderr of a trace, each behind a buffer and a thread. While the trace runs, text
 * that finds no room is dropped. Once it has ended, readers are waited for.
 */
#pragma once

#include <stdio.h>

#include "base/complaint.h"
#include "collector/signals.h"

struct console;

/* A process has one console. It keeps `signals`, which must be blocked before console_start. */
struct console *console_open(const struct signals *signals, complaint *complain);

/* Starts the two threads. Nothing can be printed before this. False with errno on failure. */
bool console_start(struct console *console);

/* Waits for the readers, and returns the errno with which stdout failed, or 0. */
int console_close(struct console *console);

/*
 * A message on stderr, made safe for a terminal. Any thread may call it. Before console_start and
 * after console_close, it goes to console_open's `complain`.
 */
complaint console_warn;

/* Queues all of `text` for stdout, or returns false and queues none. */
bool console_print(struct console *console, const char *text, size_t length);

/* Whether stdout's queue has room left only for what matters most. */
bool console_is_crowded(const struct console *console);

/* A stream in memory, for code that prints to a FILE. console_print_draft prints and empties it. */
FILE *console_draft(struct console *console);
bool console_print_draft(struct console *console);

/* Without this, queued text waits until a large batch has gathered. */
void console_flush(struct console *console);

/* Waits a tenth of a second at most for the messages so far to be written. */
void console_yield_to_stderr(struct console *console);

/* The errno with which stdout failed, or 0. */
int console_error(struct console *console);

/*
 * The trace has ended: from now on console_print waits for room, after a call to `before_waiting`.
 * Once a stop signal is pending, any wait gives up on a reader that has read nothing for 5 s.
 */
void console_linger(struct console *console, void (*before_waiting)(void *context), void *context);

/* These two wait for a reader, so they are for a trace that has ended. */
void console_wait_for_stdout(struct console *console);
/* It prints nothing if stdout has failed, so that `trace --json | head` ends in silence. */
void console_print_draft_on_stderr(struct console *console);
