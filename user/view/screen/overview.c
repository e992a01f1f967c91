#include "view/screen/overview.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "view/screen/figures.h"
#include "view/screen/status.h"

/* From top to bottom. */
enum part {
	PART_HEALTH,
	PART_VERDICT,
	PART_EARLIER,
	PART_PATHS,
	PART_OPEN,
	PART_PEERS,
	PART_RECENT,
	PART_NEWS,
	PART_GAPS, /* an empty row above each table */
	PART_COUNT
};

#define GAPS (PART_NEWS - PART_PATHS)

/* In this order, each part grows to so many rows if it wants them, and if they are all there. */
static const struct {
	enum part part;
	int rows;
} steps[] = {
	{PART_VERDICT, 1}, {PART_OPEN, 2},   {PART_PATHS, 2}, {PART_HEALTH, 1},	 {PART_EARLIER, 2},
	{PART_RECENT, 2},  {PART_PEERS, 2},  {PART_PATHS, 3}, {PART_VERDICT, 2}, {PART_NEWS, 1},
	{PART_OPEN, 3},	   {PART_PATHS, 4},  {PART_OPEN, 4},  {PART_VERDICT, 3}, {PART_EARLIER, 3},
	{PART_PATHS, 5},   {PART_OPEN, 5},   {PART_OPEN, 6},  {PART_RECENT, 3},	 {PART_PEERS, 3},
	{PART_VERDICT, 4}, {PART_RECENT, 4}, {PART_PATHS, 6}, {PART_GAPS, GAPS}, {PART_PEERS, 4},
	{PART_VERDICT, 5},
};

static void share_rows(const int wanted[PART_COUNT], int room, int heights[PART_COUNT])
{
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		enum part part = steps[i].part;
		int more = MIN(steps[i].rows, wanted[part]) - heights[part];

		if (more > 0 && more <= room) {
			heights[part] += more;
			room -= more;
		}
	}
	/* The tables take turns at the rest. */
	for (int before = 0; room != before;) {
		before = room;
		for (enum part part = PART_PATHS; room && part <= PART_RECENT; part++) {
			if (heights[part] && heights[part] < wanted[part]) {
				heights[part]++;
				room--;
			}
		}
	}
}

void overview_draw(const struct canvas *canvas, struct flow_area area,
		   const struct page_source *source, struct lists *lists)
{
	const struct frame *frame = source->frame;
	char *headline = pages_text(pages_write_headline, source);
	char *earlier = pages_text(pages_write_earlier, source);
	int heights[PART_COUNT] = {0};
	const int wanted[PART_COUNT] = {
		[PART_HEALTH] = 1,
		[PART_VERDICT] = flow_draw(canvas, (struct flow_area){0}, headline),
		[PART_EARLIER] = flow_draw(canvas, (struct flow_area){0}, earlier),
		[PART_PATHS] = frame->paths.count ? figures_paths_height(frame) : 1,
		[PART_OPEN] = lists_height(lists, LIST_OPEN),
		[PART_PEERS] = figures_peers_height(frame),
		[PART_RECENT] = lists_height(lists, LIST_RECENT),
		[PART_NEWS] = 1,
		[PART_GAPS] = GAPS,
	};
	struct flow_area areas[PART_COUNT];

	share_rows(wanted, area.rows, heights);
	for (int part = 0, top = area.top; part < PART_NEWS; top += heights[part++]) {
		top += heights[PART_GAPS] && part >= PART_PATHS;
		areas[part] = (struct flow_area){top, heights[part], 0};
	}
	if (heights[PART_HEALTH])
		status_draw_health(canvas, areas[PART_HEALTH].top, frame);
	flow_draw_start(canvas, areas[PART_VERDICT], headline);
	flow_draw_start(canvas, areas[PART_EARLIER], earlier);
	if (heights[PART_PATHS])
		figures_draw_paths(canvas, areas[PART_PATHS], frame);
	if (heights[PART_OPEN])
		lists_draw(lists, LIST_OPEN, canvas, areas[PART_OPEN], source->zone);
	if (heights[PART_PEERS])
		figures_draw_peers(canvas, areas[PART_PEERS], frame);
	if (heights[PART_RECENT])
		lists_draw(lists, LIST_RECENT, canvas, areas[PART_RECENT], source->zone);
	if (heights[PART_NEWS])
		status_draw_news(canvas, area.top + area.rows - 1, source);
	free(headline);
	free(earlier);
}
