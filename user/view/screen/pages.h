/* The texts of `top`'s pages, written for a flow. */
#pragma once

#include "view/screen/lists.h"
#include "view/screen/messages.h"

struct page_source {
	const struct frame *frame;
	const struct list_item *selected; /* or NULL */
	const struct messages *messages;
	const struct zone *zone;
	int columns;
};

typedef void page_writer(FILE *out, const struct page_source *source);

/* The first lines of the overview: the verdict, and the evidence for it. */
page_writer pages_write_headline;
/* The requests that hung before the trace began; nothing if there are none. */
page_writer pages_write_earlier;
page_writer pages_write_verdict;
/* The waterfall of the selected callback, of which there must be one. */
page_writer pages_write_callback;
page_writer pages_write_messages;
page_writer pages_write_help;

/* Returns the text, which the caller frees. */
char *pages_text(page_writer *write, const struct page_source *source);
