#include "view/screen/status.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/timestamp.h"
#include "record/names.h"
#include "view/terminal/notices.h"

/* Frames come each second. */
#define STALE_US (3 * SECOND_US)
#define TIME_WIDTH 8

void status_draw_title(const struct canvas *canvas, const struct page_source *source,
		       int64_t silent_us)
{
	static const char *const scopes[] = {
		[SCOPE_CALLBACKS] = "",
		[SCOPE_UNRECOGNISED] = "; all requests, until a known callback ends",
		[SCOPE_ALL] = "; all requests",
	};
	ARRAY_COVERS(scopes, SCOPE_COUNT);
	const struct frame *frame = source->frame;
	int time_start = canvas->columns - TIME_WIDTH;
	char title[512];

	if (silent_us >= STALE_US)
		snprintf(title, sizeof(title),
			 "NOT UPDATED for %" PRId64 "s: the collector is silent",
			 silent_us / SECOND_US);
	else if (frame->scope == SCOPE_UNRECOGNISED && frame->paths.count)
		snprintf(title, sizeof(title), "hooklag top: %s%s", frame->ports,
			 scopes[frame->scope]);
	else
		snprintf(title, sizeof(title), "hooklag top: %s on %s%s", frame->ports, frame->host,
			 frame->paths.count ? scopes[frame->scope] : "");
	canvas_put(canvas, 0, 0, time_start - 1, silent_us >= STALE_US ? STYLE_BAD : STYLE_BOLD,
		   title);
	canvas_print(canvas, 0, time_start, STYLE_BOLD, "%.8s",
		     TIMESTAMP(frame->at, source->zone) + 11);
}

static int draw_clock(const struct canvas *canvas, int row, int column,
		      const struct clock_record *clock)
{
	static const enum style styles[CLOCK_STATE_COUNT] = {
		[CLOCK_STATE_DRIFTED] = STYLE_BAD,
		[CLOCK_STATE_UNSYNCED] = STYLE_WARNING,
		[CLOCK_STATE_STALE] = STYLE_WARNING,
	};

	if (!clock->state)
		return canvas_print(canvas, row, column, STYLE_PLAIN, "clock not read yet");
	column = canvas_print(canvas, row, column, styles[clock->state], "clock %s",
			      clock_state_names[clock->state]);
	if (clock->offset_us == NUMBER_NULL)
		return column;
	return canvas_print(canvas, row, column, styles[clock->state], ", %s",
			    NOTICE_OFFSET(clock->offset_us));
}

static int draw_rule(const struct canvas *canvas, int row, int column)
{
	return canvas_print(canvas, row, column, STYLE_PLAIN, " | ");
}

void status_draw_health(const struct canvas *canvas, int row, const struct frame *frame)
{
	int column =
		canvas_print(canvas, row, 0, STYLE_PLAIN, "%" PRId64 " open", frame->open_count);

	if (frame->overdue_count)
		column = canvas_print(canvas, row, column, STYLE_BAD,
				      ", %" PRId64 " over %" PRId64 "s", frame->overdue_count,
				      OPEN_OVERDUE_US / SECOND_US);
	if (frame->earlier.count && frame->earlier.evidence)
		column = canvas_print(canvas, row, column, STYLE_BAD,
				      ", and %" PRId64 " from before top", frame->earlier.count);
	column = canvas_print(canvas, row, draw_rule(canvas, row, column),
			      frame->lost_events ? STYLE_BAD : STYLE_PLAIN, "%s lost",
			      TEXT_COUNT(frame->lost_events, "event"));
	column = draw_clock(canvas, row, draw_rule(canvas, row, column), &frame->clock);
	if (frame->unseen_connections)
		column = canvas_print(canvas, row, draw_rule(canvas, row, column), STYLE_WARNING,
				      "%s unseen",
				      TEXT_COUNT(frame->unseen_connections, "connection"));
	if (frame->failed_connections)
		canvas_print(canvas, row, draw_rule(canvas, row, column), STYLE_WARNING,
			     "%s failed", TEXT_COUNT(frame->failed_connections, "connection"));
}

/* A new message outranks the notices, of which a balancer's port check makes one every few seconds.
 */
void status_draw_news(const struct canvas *canvas, int row, const struct page_source *source)
{
	const struct frame *frame = source->frame;
	const struct message *message = messages_get(source->messages, 0);
	bool is_warning = message && source->messages->added > source->messages->printed;
	char notice[NOTICE_SIZE];
	const char *text = message ? message_words(message) : NULL;
	int64_t at = message ? message->at : NUMBER_NULL;

	if (frame->notice_count && !(is_warning && at > frame->at - MINUTE_US) &&
	    notice_format(notice, frame->notices)) {
		text = notice;
		at = record_time(frame->notices);
		is_warning = true;
	}
	if (!text || at == NUMBER_NULL)
		return;

	size_t others = MIN(source->messages->added, MESSAGES_MAX) + frame->notice_count - 1;
	enum style style = is_warning ? STYLE_WARNING : STYLE_PLAIN;
	int column = canvas_print(canvas, row, 0, style, "%.8s ", TIMESTAMP(at, source->zone) + 11);
	char more[32] = "";

	if (others)
		snprintf(more, sizeof(more), " (+%zu more)", others);
	column = canvas_put(canvas, row, column, canvas->columns - column - (int)strlen(more),
			    style, text);
	canvas_print(canvas, row, column, STYLE_BOLD, "%s", more);
}
