#include "view/html/page.h"

#include "base/array.h"
#include "view/html/hosts.h"
#include "view/html/lags.h"
#include "view/html/segments.h"
#include "view/html/style.h"
#include "view/html/terms.h"
#include "view/html/verdict.h"
#include "view/html/waits.h"
#include "view/html/worst.h"

/* Links to the sections, the verdict, and then the sections. */
static void print_sections(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	bool has_callbacks = overview->sums.callbacks, has_hosts = overview->places.count;
	const struct {
		const char *id, *title;
		void (*print)(const struct html_page *page);
		bool is_shown;
	} sections[] = {
		{"segments", "Where the time went", html_print_segments, has_callbacks},
		{"hosts", "Hosts", html_print_hosts, has_hosts},
		{"waits", "Waits", html_print_waits, overview->waits.first},
		{"events", "Worst payments", html_print_worst, has_callbacks},
		{"lags", "Lags", html_print_lags, has_callbacks},
		{"host-clocks", "Clocks", html_print_clocks, has_hosts},
		{"terms", "Terms", html_print_terms, has_hosts},
	};

	fputs("<nav class=\"screen\">", page->out);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (sections[i].is_shown)
			fprintf(page->out, "<a href=\"#%s\">%s</a> ", sections[i].id,
				sections[i].title);
	fputs("</nav>\n", page->out);
	html_print_verdict(page);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (sections[i].is_shown)
			sections[i].print(page);
}

void html_print_page(const struct html_page *page)
{
	FILE *out = page->out;

	fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" "
	      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
	      out);
	html_print_title(page);
	html_print_style(out);
	fputs("</head><body>\n", out);
	print_sections(page);
	fputs("<footer>hooklag " HOOKLAG_VERSION "</footer>\n</body></html>\n", out);
}
