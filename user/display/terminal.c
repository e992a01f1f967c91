#include "display/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"

/* These define macros with everyday names, so they come last. */
#define NCURSES_NOMACROS
#include <curses.h>
#include <term.h>
#undef columns
#undef lines

/* For the rest of an arrow key's bytes, before an escape counts as the Esc key. */
#define ESCAPE_DELAY_MS 100
#define CONTROL(letter) ((letter) - 'A' + 1)
#define NO_COLOUR (-1)

static const struct {
	attr_t attributes;
	short colour;
} looks[] = {
	[STYLE_PLAIN] = {A_NORMAL, NO_COLOUR},
	[STYLE_BOLD] = {A_BOLD, NO_COLOUR},
	[STYLE_HEADING] = {A_BOLD | A_UNDERLINE, NO_COLOUR},
	[STYLE_SELECTED] = {A_REVERSE, NO_COLOUR},
	[STYLE_BAD] = {A_BOLD, COLOR_RED},
	[STYLE_WARNING] = {A_NORMAL, COLOR_YELLOW},
	[STYLE_GOOD] = {A_BOLD, COLOR_GREEN},
	[STYLE_CYAN] = {A_NORMAL, COLOR_CYAN},
	[STYLE_BLUE] = {A_BOLD, COLOR_BLUE},
	[STYLE_MAGENTA] = {A_NORMAL, COLOR_MAGENTA},
};
ARRAY_COVERS(looks, STYLE_COUNT);

/* Each ends with a 0. */
static const int keys[][5] = {
	[COMMAND_UP] = {KEY_UP, 'k'},
	[COMMAND_DOWN] = {KEY_DOWN, 'j'},
	[COMMAND_PAGE_UP] = {KEY_PPAGE},
	[COMMAND_PAGE_DOWN] = {KEY_NPAGE, ' '},
	[COMMAND_FIRST] = {KEY_HOME, 'g'},
	[COMMAND_LAST] = {KEY_END, 'G'},
	[COMMAND_PREVIOUS] = {KEY_LEFT},
	[COMMAND_NEXT] = {KEY_RIGHT},
	[COMMAND_ENTER] = {KEY_ENTER, '\n', '\r'},
	[COMMAND_BACK] = {'\033', KEY_BACKSPACE, '\b', 0x7f},
	[COMMAND_VERDICT] = {'v'},
	[COMMAND_PATHS] = {'p'},
	[COMMAND_MESSAGES] = {'m'},
	[COMMAND_HELP] = {'?', 'h', KEY_F(1)},
	[COMMAND_QUIT] = {'q', 'Q'},
};
ARRAY_COVERS(keys, COMMAND_COUNT);

static struct canvas canvas;
static bool is_open;

bool terminal_check(complaint *complain)
{
	const char *name = getenv("TERM");
	int error;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
		complain(
			"top needs a terminal, and %s is not one; use hooklag trace, or give ssh or "
			"docker the flag -t",
			isatty(STDOUT_FILENO) ? "stdin" : "stdout");
		return false;
	}
	if (!name || !*name) {
		complain("TERM is not set; set it, as in TERM=xterm, or use hooklag trace");
		return false;
	}
	if (setupterm(name, STDOUT_FILENO, &error) != OK) {
		complain("this host's terminfo does not know the terminal '%s'; try TERM=xterm, "
			 "install ncurses-base or ncurses-term, or use hooklag trace",
			 TEXT_SAFE(name));
		return false;
	}

	bool can_move = cursor_address;

	del_curterm(cur_term);
	if (!can_move)
		complain("the terminal '%s' cannot move its cursor; set TERM to one that can, such "
			 "as xterm, or use hooklag trace",
			 TEXT_SAFE(name));
	return can_move;
}

static void put(void *context, int row, int column, enum style style, const char *text)
{
	bool is_coloured = canvas.has_colour && looks[style].colour != NO_COLOUR;

	(void)context;
	attr_set(looks[style].attributes, (short)(is_coloured ? style : 0), NULL);
	mvaddstr(row, column, text);
}

static bool start_colours(void)
{
	if (getenv("NO_COLOR") || !has_colors() || start_color() != OK)
		return false;

	short background = use_default_colors() == OK ? NO_COLOUR : COLOR_BLACK;

	for (int style = 0; style < STYLE_COUNT; style++)
		if (looks[style].colour != NO_COLOUR)
			init_pair((short)style, looks[style].colour, background);
	return true;
}

bool terminal_open(void)
{
	/* hooklag's texts are UTF-8, so a locale with another encoding is of no use. */
	canvas.is_unicode = setlocale(LC_CTYPE, "") && !strcmp(nl_langinfo(CODESET), "UTF-8");
	if (!canvas.is_unicode)
		setlocale(LC_CTYPE, "C");
	is_open = newterm(NULL, stdout, stdin);
	if (!is_open)
		return false;
	canvas.put = put;
	canvas.has_colour = start_colours();
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	typeahead(-1);
	curs_set(0);
	return true;
}

bool terminal_is_ours(void)
{
	pid_t owner = tcgetpgrp(STDIN_FILENO);

	/* A terminal that is not this session's own has no jobs. */
	return owner < 0 || owner == getpgid(0);
}

bool terminal_is_taken(void)
{
	return is_open && !isendwin();
}

/* The kernel's word is taken over LINES and COLUMNS, which do not follow a resize. */
static void follow_size(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col &&
	    is_term_resized(size.ws_row, size.ws_col)) {
		resize_term(size.ws_row, size.ws_col);
		clearok(curscr, TRUE);
	}
	canvas.rows = getmaxy(stdscr);
	canvas.columns = MIN(getmaxx(stdscr), CANVAS_COLUMNS_MAX);
}

void terminal_draw(struct screen *screen, int64_t silent_us)
{
	follow_size();
	erase();
	screen_draw(screen, &canvas, silent_us);
	refresh();
}

void terminal_leave(void)
{
	if (!terminal_is_taken())
		return;
	endwin();
	/* With no second screen to return to, what follows would be printed over the key line. */
	if (clr_eol)
		putp(clr_eol);
	fflush(stdout);
}

void terminal_distrust(void)
{
	if (terminal_is_ours())
		terminal_leave();
}

bool terminal_read(enum command *command)
{
	for (int key; (key = getch()) != ERR;) {
		if (key == CONTROL('L'))
			clearok(curscr, TRUE);
		for (*command = 0; *command < COMMAND_COUNT; ++*command)
			for (const int *each = keys[*command]; *each; each++)
				if (*each == key)
					return true;
	}
	return false;
}
