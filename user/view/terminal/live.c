#include "view/terminal/live.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "record/names.h"
#include "record/served.h"
#include "view/terminal/open.h"

/* It is under the size of a message on stderr. */
#define LINE_SIZE 960
#define INDENT 14 /* the width of "live 20:02:25 " */
#define LABEL_WIDTH 10
#define PATH_WIDTH 48
#define STAGES_SHOWN 3
#define EVIDENCE_BYTES 500
#define NEXT_BYTES 260

/* One piece of news, which takes as many lines as it needs. */
struct lines {
	const struct live *live;
	char text[LINE_SIZE];
	int indent;
	bool is_heading, is_empty;
};

static void start_line(struct lines *lines, const char *label)
{
	snprintf(lines->text, LINE_SIZE, "%-*s%-*s", INDENT, "live", lines->indent - INDENT, label);
	lines->is_heading = false;
	lines->is_empty = true;
}

static struct lines start_heading(const struct live *live, int64_t at)
{
	struct lines lines = {live, .indent = INDENT, .is_heading = true, .is_empty = true};
	char time[TIMESTAMP_SIZE];

	snprintf(lines.text, LINE_SIZE, "live %.8s ", timestamp_format(time, at, live->zone) + 11);
	return lines;
}

static void end_line(struct lines *lines)
{
	lines->live->say(lines->live->context, lines->text, lines->is_heading);
	start_line(lines, "");
}

/* A clause that does not fit starts the next line. It is cut only if it is too long for that too.
 */
__attribute__((format(printf, 3, 4))) static void add(struct lines *lines, const char *separator,
						      const char *format, ...)
{
	char text[LINE_SIZE], clause[LINE_SIZE - INDENT - LABEL_WIDTH];
	int room = lines->live->width - lines->indent;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments); // NOLINT(clang-analyzer-valist.*)
	va_end(arguments);
	if (!*text)
		return;
	if (text_width(text) > room)
		text_column(clause, sizeof(clause), text, MIN(room, (int)sizeof(clause) / 4 - 1));
	else
		text_safe(clause, sizeof(clause), text);

	size_t length = strlen(lines->text) + strlen(separator) + strlen(clause);
	int width = text_width(lines->text) + text_width(separator) + text_width(clause);

	/* Combining marks have no width, so the bytes are counted as well as the columns. */
	if (!lines->is_empty && (width > lines->live->width || length >= LINE_SIZE))
		end_line(lines);
	length = strlen(lines->text);
	snprintf(lines->text + length, LINE_SIZE - length, "%s%s", lines->is_empty ? "" : separator,
		 clause);
	lines->is_empty = false;
}

static void add_words(struct lines *lines, const char *text, size_t length)
{
	for (const char *word = text; word < text + length; word += strspn(word, " ")) {
		int word_length = (int)strcspn(word, " ");

		add(lines, " ", "%.*s", word_length, word);
		word += word_length;
	}
}

static void add_stage(struct lines *lines, const char *separator, const char *figure,
		      enum segment stage)
{
	if (stage == SEGMENT_HANDLER)
		add(lines, separator, "%s %s", figure, open_stage_words(stage));
	else
		add(lines, separator, "%s %s (%s)", figure, open_stage_words(stage),
		    segment_names[stage]);
}

/* The stage and the wait come first, so that no text of a sender can push them aside. */
static void add_callback(struct lines *lines, const struct open_callback *open)
{
	const struct callback *c = &open->record.callback;
	char wait[OPEN_WAIT_SIZE], label[CONTAINER_LABEL_SIZE];

	add_stage(lines, " ", TEXT_DURATION(c->total_us), open->stage);
	add(lines, ", ", "%s", open_describe_wait(open, lines->live->width - INDENT, wait));
	if (*c->path)
		add(lines, "; ", "%s", TEXT_COLUMN(c->path, MIN(PATH_WIDTH, text_width(c->path))));
	else if (*c->peer)
		add(lines, "; ", "from %s", c->peer);
	if (*c->event_id)
		add(lines, "; ", "event %s", c->event_id);
	if (*container_label(served_by(c), label))
		add(lines, "; ", "in %s", label);
	end_line(lines);
}

void live_say_open(const struct live *live, int64_t at, const struct open_callback *open,
		   bool is_again)
{
	struct lines lines = start_heading(live, at);

	add(&lines, "", "%s", is_again ? "still open" : "open");
	add_callback(&lines, open);
}

static enum segment find_fullest(const int64_t counts[SEGMENT_COUNT])
{
	enum segment fullest = 0;

	for (enum segment stage = 1; stage < SEGMENT_COUNT; stage++)
		if (counts[stage] > counts[fullest])
			fullest = stage;
	return fullest;
}

void live_say_crowd(const struct live *live, const struct open_callbacks *open)
{
	struct lines lines = start_heading(live, open->at);
	int64_t counts[SEGMENT_COUNT], rest = open->overdue;

	memcpy(counts, open->overdue_in, sizeof(counts));
	add(&lines, "", "%" PRId64 " open for over %" PRId64 "s, not all listed", open->overdue,
	    (int64_t)(OPEN_OVERDUE_US / SECOND_US));
	for (int i = 0; i < STAGES_SHOWN && rest; i++) {
		enum segment stage = find_fullest(counts);
		char figure[24];

		snprintf(figure, sizeof(figure), "%" PRId64, counts[stage]);
		add_stage(&lines, i ? ", " : ": ", figure, stage);
		rest -= counts[stage];
		counts[stage] = 0;
	}
	if (rest)
		add(&lines, ", ", "%" PRId64 " elsewhere", rest);
	end_line(&lines);
	add(&lines, "", "oldest");
	add_callback(&lines, open->list);
}

/* The length of the first sentence, and of as many more as fit. */
static size_t brief_length(const char *text, size_t room)
{
	size_t length = 0;

	if (strlen(text) <= room)
		return strlen(text);
	for (const char *end = text; (end = strstr(end, ". ")); length = ++end - text)
		if (length && end >= text + room)
			break;
	return length ?: strlen(text);
}

static void say_brief(const struct live *live, const char *label, const char *text, size_t room)
{
	struct lines lines = {live, .indent = INDENT + LABEL_WIDTH};

	if (!*text)
		return;
	start_line(&lines, label);
	add_words(&lines, text, brief_length(text, room));
	end_line(&lines);
}

/* No line has "Verdict:", "Evidence:" or "Next:", by which scripts find those of the summary. */
void live_say_verdict(const struct live *live, int64_t at, const struct running_verdict *running)
{
	const struct verdict *verdict = running->verdict;
	const struct finding *finding = &verdict->findings[0];
	struct lines lines = start_heading(live, at);
	char label[CONTAINER_LABEL_SIZE];

	add(&lines, "", "verdict %s", cause_name(finding->cause));
	if (*container_label(&finding->container, label))
		add(&lines, " ", "in %s", label);
	add(&lines, " ", "(%s confidence) -", confidence_name(finding->confidence));
	add_words(&lines, verdict->meaning, strlen(verdict->meaning));
	end_line(&lines);
	if (!strstr(verdict->meaning, running->peer))
		say_brief(live, "peer", running->peer, SIZE_MAX);
	say_brief(live, "evidence", finding->evidence, EVIDENCE_BYTES);
	if (finding->cause != CAUSE_HEALTHY && finding->cause != CAUSE_NO_TRAFFIC)
		say_brief(live, "next", finding->next, NEXT_BYTES);
}
