#include "view/html/waits.h"

#include "base/array.h"

static const char *const wait_meanings[] = {
	[HOLDUP_DOWNSTREAM] = "a service that the app called",
	[HOLDUP_CHILD] = "a program that the app started",
	[HOLDUP_HELD] = "other work on the same thread",
	[HOLDUP_PAUSED] = "the whole app stood still",
	[HOLDUP_THROTTLED] = "the app had used up its CPU quota",
};
ARRAY_COVERS(wait_meanings, HOLDUP_COUNT);

void html_print_waits(const struct html_page *page)
{
	FILE *out = page->out;

	fputs("<section id=\"waits\"><h2>What the app waited for</h2>\n<p class=\"note\">These waits "
	      "are part of the segments' time, and may overlap. The one that took most time in all "
	      "is first.</p>\n<table><thead><tr><th>Wait</th>" HTML_SET_HEADS "</tr></thead>\n",
	      out);
	for (const struct wait_row *row = page->overview->waits.first; row; row = row->next) {
		fputs("<tr><td>", out);
		html_print_text(out, row->name);
		if (row->evidence == EVIDENCE_INFERRED)
			fputs(" <small>inferred from timing</small>", out);
		fprintf(out, "%s<small><b>%s</b>: %s</small></td>", *row->name ? "<br>" : "",
			holdup_names[row->holdup], wait_meanings[row->holdup]);
		html_print_set_cells(out, &row->times);
		fputs("</tr>\n", out);
	}
	fputs("</table></section>\n", out);
}
