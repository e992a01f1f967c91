#include "view/html/markup.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "record/names.h"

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

void html_print_place(FILE *out, const struct place *place)
{
	char label[CONTAINER_LABEL_SIZE];

	html_print_text(out, container_label(&place->container, label));
	fputs(*place->container.name && *place->host ? " on " : "", out);
	html_print_text(out, place->host);
}

void html_print_segment(FILE *out, enum segment segment)
{
	fprintf(out, "<i class=\"key s%d\"></i>%s", segment, segment_names[segment]);
}

void html_print_means(FILE *out, const struct sums *sums, size_t most)
{
	enum segment ranked[SEGMENT_COUNT];
	size_t count = sums_rank(sums, HTML_LEAST_SHARE, ranked);

	for (size_t i = 0; i < count && i < most; i++) {
		fputs("<span>", out);
		html_print_segment(out, ranked[i]);
		fprintf(out, " %s</span> ", TEXT_DURATION(sums_mean_us(sums, ranked[i])));
	}
}

void html_print_length(FILE *out, int64_t length_us)
{
	static const struct {
		const char *name;
		int64_t us;
	} units[] = {
		{"day", DAY_US}, {"hour", HOUR_US}, {"minute", MINUTE_US}, {"second", SECOND_US}};
	size_t i = 0;

	while (i < ARRAY_SIZE(units) - 1 && length_us < units[i].us)
		i++;
	fputs(length_us == units[i].us ? units[i].name
				       : TEXT_COUNT(length_us / units[i].us, units[i].name),
	      out);
}

void html_print_set_cells(FILE *out, const struct percentiles *set)
{
	static const int percents[] = {50, 95, 99, 100};

	fprintf(out, "<td>%llu</td>", (unsigned long long)set->count);
	for (size_t i = 0; i < ARRAY_SIZE(percents); i++)
		fprintf(out, "<td>%s</td>", TEXT_DURATION(percentiles_at(set, percents[i])));
}
