/* The terminal, through ncurses. A process has one, on stdin and stdout. */
#pragma once

#include "base/complaint.h"
#include "view/screen/screen.h"

/* Whether there is a terminal that can show a screen. It changes nothing. False after a message. */
bool terminal_check(complaint *complain);

/* Reads the files that ncurses needs, so it comes before the sandbox. It takes the terminal. */
bool terminal_open(void);

/* A job in the background must leave the terminal to the shell. */
bool terminal_is_ours(void);

/* Takes the terminal again if it was left, and follows its size. */
void terminal_draw(struct screen *screen, int64_t silent_us);

/* Puts its modes and its screen back as they were, if it is taken. It may be called at any time. */
void terminal_leave(void);
bool terminal_is_taken(void);

/* Something else may have written on it or changed its modes, so the next draw starts afresh. */
void terminal_distrust(void);

/* Gives the command of the next key that has one. False if no more have been pressed. */
bool terminal_read(enum command *command);
