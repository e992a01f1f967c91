#include "view/html/verdict.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "diagnose/telling.h"

/* A fleet that reads one provider's times in the wrong zone has a finding for every host. */
#define CLOCKS_TOLD_MAX 5

const char html_verdict_style[] =
	"#verdict dl{display:grid;grid-template-columns:max-content minmax(0,1fr);gap:3px 14px;"
	"margin:6px 0}#verdict dt{color:var(--soft)}#verdict dd{margin:0}\n"
	"#verdict .finding{break-inside:avoid}#verdict .finding.first{border:0;margin:0;padding:6px 0 0}\n"
	"@media(max-width:520px){#verdict dl{display:block}#verdict dt{margin-top:5px}}\n";

static const char *tone_of(const struct story *story)
{
	if (story->part_count)
		return "bad";
	return story->verdict.findings[0].cause == CAUSE_HEALTHY ? "good" : "warn";
}

/* Sets the commands, which begin with `opening` and end with a backquote, as code. */
static void print_commands(FILE *out, const char *text, const char *opening)
{
	char copy[DIAGNOSIS_TEXT_SIZE], *rest = copy, *start, *end;

	snprintf(copy, sizeof(copy), "%s", text);
	for (; (start = strstr(rest, opening)) && (end = strchr(start + 1, '`')); rest = end + 1) {
		*start = *end = '\0';
		html_print_text(out, rest);
		fputs("<code>", out);
		html_print_text(out, start + 1);
		fputs("</code>", out);
	}
	html_print_text(out, rest);
}

static void print_row(FILE *out, const char *name, const char *text)
{
	fprintf(out, "<dt>%s</dt><dd>", name);
	print_commands(out, text, "`");
	fputs("</dd>\n", out);
}

void html_print_meaning(FILE *out, const char *meaning, const struct finding *finding)
{
	putc(toupper((unsigned char)*meaning), out);
	html_print_text(out, meaning + 1);
	if (*TELLING_PLACE(finding) && finding->cause > CAUSE_CANNOT_SEE) {
		putc(',', out);
		html_print_text(out, TELLING_PLACE(finding));
	}
}

static void print_cost(const struct html_page *page, const struct finding *finding)
{
	char when[DIAGNOSIS_TEXT_SIZE];

	if (finding->period_count)
		fprintf(page->out, "<dt>When</dt><dd><b>%s</b></dd>\n",
			telling_when(when, finding, page->zone));
	fprintf(page->out, "<dt>How much</dt><dd><b>%s",
		TEXT_COUNT(finding->callbacks, finding->noun));
	if (finding->delay_us != NUMBER_NULL)
		fprintf(page->out, ", and %s of delay in all", TEXT_DURATION(finding->delay_us));
	fputs("</b></dd>\n", page->out);
}

/* Ends the list that the caller began, and its div. */
static void print_grounds(const struct html_page *page, const struct finding *finding)
{
	const struct verdict *verdict = &page->overview->story->verdict;
	char text[DIAGNOSIS_TEXT_SIZE];

	fputs("<dt>Evidence</dt><dd>", page->out);
	html_print_text(page->out, finding->evidence);
	fputs("</dd>\n", page->out);
	for (const struct finding *instance = NULL;
	     (instance = telling_next_instance(verdict, finding, instance));)
		print_row(page->out, "Where", telling_instance(text, instance, finding));
	print_row(page->out, "Next", finding->next);
	fprintf(page->out,
		"<dt>Finding</dt><dd><code>%s</code>, with %s confidence</dd></dl></div>\n",
		cause_name(finding->cause), confidence_name(finding->confidence));
}

static void print_part(const struct html_page *page, size_t index)
{
	const struct finding *finding = page->overview->story->parts[index].finding;
	int level = index ? 2 : 1;

	fprintf(page->out, "<div class=\"finding%s\" id=\"finding-%zu\"><h%d>%zu. ",
		index ? "" : " first", index + 1, level, index + 1);
	html_print_meaning(page->out, finding->meaning, finding);
	fprintf(page->out, "</h%d>\n<dl>", level);
	print_cost(page, finding);
	print_grounds(page, finding);
}

/* That all was well, that nothing came, or that it could not be seen. It is always ranked last. */
static void print_absence(const struct html_page *page)
{
	const struct story *story = page->overview->story;
	const struct verdict *verdict = &story->verdict;
	const struct finding *last = &verdict->findings[verdict->finding_count - 1];
	int level = story->part_count ? 2 : 1;

	if (last->cause > CAUSE_CANNOT_SEE) {
		if (!story->part_count)
			fputs("<h1>No common cause of delay was found</h1>\n", page->out);
		return;
	}
	fprintf(page->out, "<div class=\"finding%s\"><h%d>", story->part_count ? "" : " first",
		level);
	html_print_meaning(page->out, last == verdict->findings ? verdict->meaning : last->meaning,
			   last);
	fprintf(page->out, "</h%d>\n<dl>", level);
	print_grounds(page, last);
}

static void print_clocks(const struct html_page *page)
{
	const struct story *story = page->overview->story;
	FILE *out = page->out;

	for (size_t i = 0; i < story->clock_count && i < CLOCKS_TOLD_MAX; i++) {
		const struct finding *clock = &story->clocks[i];

		fprintf(out, "<div class=\"finding\"%s><h2 class=\"warn\">Wrong %s",
			i ? "" : " id=\"clocks\"",
			clock->cause == CAUSE_ZONE_MISMATCH ? "time zone" : "clock");
		html_print_text(out, TELLING_PLACE(clock));
		fputs("</h2>\n<dl>", out);
		print_row(
			out, "Effect",
			"A wrong clock or zone delays no payment by itself. It bends the edge and delivery lags, which compare the sender's times with that host's.");
		print_grounds(page, clock);
	}
	if (story->clock_count > CLOCKS_TOLD_MAX)
		fprintf(out,
			"<p class=\"warn\">And %s; <code>hooklag clock</code> lists them all.</p>\n",
			TEXT_COUNT(story->clock_count - CLOCKS_TOLD_MAX, "more wrong clock"));
}

static void print_extent(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	const struct worst *worst = overview->worst;

	if (overview->sums.callbacks)
		fprintf(page->out, "<p class=\"note\">%s from %s</p>\n",
			TEXT_COUNT(overview->sums.callbacks,
				   overview->scope.scope == SCOPE_CALLBACKS ? "callback"
									    : "request"),
			TIMESTAMP_PERIOD(overview->first_at, overview->last_at, page->zone));
	if (worst->never_acked > worst->unchecked)
		fprintf(page->out,
			"<p><a class=\"bad\" href=\"#events\"><b>%s%s %s never acknowledged.</b></a></p>\n",
			worst->unchecked || worst->failures.left_out ? "At least " : "",
			TEXT_COUNT(worst->never_acked - worst->unchecked, "event"),
			TEXT_AGREE(worst->never_acked - worst->unchecked, "{was|were}"));
}

void html_print_title(const struct html_page *page)
{
	fprintf(page->out, "<title>hooklag: %s</title>\n",
		cause_name(page->overview->story->verdict.findings[0].cause));
}

void html_print_verdict(const struct html_page *page)
{
	const struct overview *overview = page->overview;
	const struct story *story = overview->story;
	FILE *out = page->out;

	fprintf(out, "<section id=\"verdict\" class=\"%s\">\n", tone_of(story));
	print_extent(page);
	for (size_t i = 0; i < story->part_count; i++)
		print_part(page, i);
	print_absence(page);
	print_clocks(page);
	for (size_t i = 0; i < story->verdict.warning_count; i++) {
		fputs("<p class=\"warn\">Warning: ", out);
		/* A warning may quote a sender's path, whose backquotes are only text. */
		print_commands(out, story->verdict.warnings[i], "`hooklag ");
		fputs("</p>\n", out);
	}
	/* That no callback was recognised is among the verdict's own warnings. */
	if (overview->scope.other_requests) {
		fputs("<p class=\"note\" id=\"scope\">", out);
		html_print_text(out, REPORT_SCOPE_NOTE(&overview->scope));
		fputs("</p>\n", out);
	}
	fputs("</section>\n", out);
}
