#include "view/html/markup.h"

#include <string.h>

#include "base/text.h"
#include "base/timestamp.h"

void html_print_text(FILE *out, const char *text)
{
	char safe[4 * DIAGNOSIS_TEXT_SIZE];

	for (text = text_safe(safe, sizeof(safe), text); *text; text++) {
		if (strchr("<>&\"'", *text))
			fprintf(out, "&#%d;", *text);
		else
			putc(*text, out);
	}
}

void html_print_time(const struct html_page *page, int64_t at, enum html_time_mark from,
		     enum html_time_mark to)
{
	char text[TIMESTAMP_SIZE];

	timestamp_format(text, at, page->zone)[HTML_DATE_END] = ' ';
	fprintf(page->out, "%.*s", (int)(to - from), text + from);
}
