/* The single lines of `top`: its title, the state of the clock and the trace, and the news. */
#pragma once

#include "view/screen/pages.h"

/* `silent_us` is the time since the last frame came. */
void status_draw_title(const struct canvas *canvas, const struct page_source *source,
		       int64_t silent_us);
void status_draw_health(const struct canvas *canvas, int row, const struct frame *frame);

/* The latest message or notice. */
void status_draw_news(const struct canvas *canvas, int row, const struct page_source *source);
