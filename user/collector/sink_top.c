/* Keeps the figures of `top`, and gives its display a frame each second. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "collector/sink.h"
#include "top/board.h"
#include "top/feed.h"

/* Looks come twice a second, so every second one is past this. */
#define FRAME_GAP_US (750 * MS_US)

struct top_sink {
	const struct collector_settings *settings;
	const enum scope *scope;
	struct board *board;
	int64_t due_mono_us;
};

static bool is_wanted(const struct collector_settings *settings)
{
	return settings->feed;
}

static void *open_top(const struct sink_setup *setup)
{
	struct top_sink *sink = memory_checked(calloc(1, sizeof(*sink)));

	sink->settings = setup->settings;
	sink->scope = setup->scope;
	sink->board = board_new(setup->settings->slow_us, time_now_us(CLOCK_MONOTONIC));
	return sink;
}

static void follow_selection(struct top_sink *sink)
{
	char id[RECORD_ID_SIZE];

	board_follow(sink->board, feed_selection(sink->settings->feed, id));
}

static void add(void *state, const struct record *record)
{
	struct top_sink *sink = state;

	if (record->type == RECORD_CALLBACK && !scope_has(*sink->scope, &record->callback))
		return;
	follow_selection(sink);
	board_add(sink->board, record, time_now_us(CLOCK_MONOTONIC));
}

static void narrow(void *state)
{
	struct top_sink *sink = state;

	board_forget_requests(sink->board);
}

static void name_trace(const struct collector_settings *settings, struct frame *frame)
{
	const struct target *target = &settings->target;
	size_t count = target->port_count - target->inner_port_count;
	size_t length = snprintf(frame->ports, sizeof(frame->ports), count > 1 ? "ports" : "port");

	_Static_assert(sizeof(frame->ports) > sizeof("ports") + TARGET_PORTS_MAX * sizeof("65535,"),
		       "every port must fit");
	for (size_t i = 0; i < count; i++)
		length += snprintf(frame->ports + length, sizeof(frame->ports) - length, "%s %u",
				   i ? "," : "", target->ports[i]);
	if (!count)
		snprintf(frame->ports, sizeof(frame->ports), "pid %" PRId64, target->pid);
	snprintf(frame->host, sizeof(frame->host), "%s", settings->host);
}

static void show(void *state, const struct sink_present *present)
{
	struct top_sink *sink = state;
	struct frame *frame = feed_begin(sink->settings->feed);
	int64_t now_mono_us = time_now_us(CLOCK_MONOTONIC);

	if (!frame || (now_mono_us < sink->due_mono_us && !present->running.is_new))
		return;
	sink->due_mono_us = now_mono_us + FRAME_GAP_US;
	follow_selection(sink);
	name_trace(sink->settings, frame);
	frame->scope = *sink->scope;
	frame->earlier = present->earlier;
	board_fill(sink->board, present->open, &present->running, now_mono_us, frame);
	feed_publish(sink->settings->feed);
}

static void close_top(void *state)
{
	struct top_sink *sink = state;

	board_free(sink->board);
	free(sink);
}

const struct sink sink_top = {
	.is_wanted = is_wanted,
	.open = open_top,
	.add = add,
	.narrow = narrow,
	.show = show,
	.close = close_top,
	.shows_verdict = true,
};
