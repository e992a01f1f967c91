/* The two tables of figures: one row for each provider and path, and one for each peer. */
#pragma once

#include "top/frame.h"
#include "view/screen/flow.h"

/* The rows that each table would fill, with its heading. */
int figures_paths_height(const struct frame *frame);
int figures_peers_height(const struct frame *frame);

void figures_draw_paths(const struct canvas *canvas, struct flow_area area,
			const struct frame *frame);
void figures_draw_peers(const struct canvas *canvas, struct flow_area area,
			const struct frame *frame);
