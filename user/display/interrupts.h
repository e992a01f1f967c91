/* The display's signals. ncurses leaves alone those that have a handler when it starts. */
#pragma once

#include <stdbool.h>

enum interrupt {
	INTERRUPT_END, /* Ctrl-C, SIGTERM, a hang-up */
	INTERRUPT_SUSPEND,
	INTERRUPT_CONTINUE,
	INTERRUPT_RESIZE,
	INTERRUPT_COUNT
};

/* `restore` runs if this process crashes. */
void interrupts_catch(int lifeline_fd, void (*restore)(void));

/* Whether it has come since the last call. */
bool interrupts_take(enum interrupt interrupt);

/* Closes the lifeline. INTERRUPT_END does so at once, even while a write to the terminal waits. */
void interrupts_end_trace(void);

/* Stops this process as Ctrl-Z would have, and returns once it is continued. */
void interrupts_suspend(void);
