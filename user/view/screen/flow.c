#include "view/screen/flow.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/utf8.h"

#define MARKS "\1\2\3\4\5\6"
#define DOTS "..."

const struct palette flow_palette = {.reset = "\1",
				     .dim = "\1",
				     .bold = "\2",
				     .red = "\3",
				     .yellow = "\4",
				     .green = "\5",
				     .cyan = "\6"};
static const enum style mark_styles[] = {STYLE_PLAIN,	STYLE_BOLD, STYLE_BAD,
					 STYLE_WARNING, STYLE_GOOD, STYLE_CYAN};

struct flow {
	const struct canvas *canvas;
	struct flow_area area;
	enum style style;
	int line, column, indent;
	bool has_words;	 /* since the last newline */
	int last_column; /* where the area's last line ends */
};

static void break_line(struct flow *flow)
{
	flow->line++;
	flow->column = MIN(flow->indent, flow->canvas->columns / 3);
}

static void put(struct flow *flow, const char *text, int width)
{
	int row = flow->line - flow->area.scroll;

	if (row >= 0 && row < flow->area.rows) {
		canvas_put(flow->canvas, flow->area.top + row, flow->column, width, flow->style,
			   text);
		flow->last_column = flow->column + width;
	}
	flow->column += width;
}

/* A word that is wider than a line is broken between characters. */
static void put_pieces(struct flow *flow, const char *escaped)
{
	char piece[CANVAS_TEXT_SIZE];

	while (*escaped) {
		size_t length = 0;
		int width = 0;

		for (size_t size; escaped[length]; length += size) {
			size = utf8_decode(escaped + length, strnlen(escaped + length, 4),
					   &(uint32_t){0});
			snprintf(piece, sizeof(piece), "%.*s", (int)size, escaped + length);
			if (length &&
			    flow->column + width + text_width(piece) > flow->canvas->columns)
				break;
			width += text_width(piece);
		}
		snprintf(piece, sizeof(piece), "%.*s", (int)length, escaped);
		put(flow, piece, width);
		escaped += length;
		if (*escaped)
			break_line(flow);
	}
}

static void put_word(struct flow *flow, const char *start, size_t length)
{
	char word[CANVAS_TEXT_SIZE], escaped[CANVAS_TEXT_SIZE];
	int columns = flow->canvas->columns;

	snprintf(word, sizeof(word), "%.*s", (int)length, start);

	int width = text_width(canvas_escape(flow->canvas, word, escaped));

	if (!flow->has_words)
		flow->indent = flow->column + 2;
	flow->has_words = true;
	if (flow->column >= columns ||
	    (flow->column + width > columns && width <= columns - flow->indent))
		break_line(flow);
	put_pieces(flow, escaped);
}

static void run(struct flow *flow, const char *text)
{
	for (size_t length; *text; text += length ?: 1) {
		length = strcspn(text, " \t\n" MARKS);
		if (length) {
			put_word(flow, text, length);
		} else if (*text == ' ') {
			flow->column++;
		} else if (*text == '\t') {
			flow->indent = flow->column;
			flow->has_words = true;
		} else if (*text == '\n') {
			flow->line++;
			flow->column = 0;
			flow->has_words = false;
		} else {
			flow->style = mark_styles[*text - MARKS[0]];
		}
	}
	flow->line += flow->has_words;
}

int flow_draw(const struct canvas *canvas, struct flow_area area, const char *text)
{
	struct flow flow = {.canvas = canvas, .area = area};

	run(&flow, text);
	return flow.line;
}

void flow_draw_start(const struct canvas *canvas, struct flow_area area, const char *text)
{
	struct flow flow = {.canvas = canvas, .area = area};

	run(&flow, text);
	if (area.rows && flow.line > area.rows)
		canvas_print(canvas, area.top + area.rows - 1,
			     MIN(flow.last_column, canvas->columns - (int)strlen(DOTS)),
			     STYLE_PLAIN, DOTS);
}
