#include "view/html/worst.h"

#include "view/html/waterfall.h"

const char html_worst_style[] = "";

void html_print_worst(const struct html_page *page)
{
	const struct worst *worst = page->overview->worst;
	FILE *out = page->out;

	fputs("<section id=\"events\"><h2>Slowest events <small>from first arrival until "
	      "done; segments under 1 ms are left out</small></h2>\n",
	      out);
	for (size_t i = 0; i < worst->event_count; i++)
		html_print_waterfall(page, worst->slowest[i]);
	fputs("</section>\n", out);
}
