#include "view/html/verdict.h"

#include <string.h>

const char html_verdict_style[] = "";

static const char *tone_of(enum cause cause)
{
	if (cause == CAUSE_HEALTHY)
		return "good";
	return cause == CAUSE_NO_TRAFFIC || cause == CAUSE_CANNOT_SEE ? "warn" : "bad";
}

/* The diagnosis puts commands between backquotes. */
static void print_advice(FILE *out, const char *advice)
{
	char copy[DIAGNOSIS_TEXT_SIZE], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", advice);
	for (bool quoted = false; rest; quoted = !quoted) {
		fputs(quoted ? "<code>" : "", out);
		html_print_text(out, strsep(&rest, "`"));
		fputs(quoted ? "</code>" : "", out);
	}
}

static void print_finding(FILE *out, const struct finding *finding, const char *means,
			  bool is_verdict)
{
	char place[FINDING_PLACE_SIZE];

	fprintf(out, "%s<code class=\"%s\">%s</code>",
		is_verdict ? "<h1>Verdict: " : "<h2>Also: ", tone_of(finding->cause),
		cause_name(finding->cause));
	if (*finding_place(finding, place)) {
		fputs(*finding->container.name ? " in " : " on ", out);
		html_print_text(out, place);
	}
	fputs(is_verdict ? "</h1>\n<p><b>" : "</h2>\n<p><b>", out);

	char meaning[DIAGNOSIS_TEXT_SIZE];

	snprintf(meaning, sizeof(meaning), "%s", means);
	if (meaning[0] >= 'a' && meaning[0] <= 'z')
		meaning[0] += 'A' - 'a';
	html_print_text(out, meaning);
	fputs(".</b> ", out);
	html_print_text(out, finding->evidence);
	fprintf(out, " <small>Confidence: %s.</small></p>\n", confidence_name(finding->confidence));
	if (*finding->next) {
		fputs("<p><b>Next:</b> ", out);
		print_advice(out, finding->next);
		fputs("</p>\n", out);
	}
}

void html_print_title(const struct html_page *page)
{
	fprintf(page->out, "<title>hooklag: %s</title>\n",
		cause_name(page->overview->story->verdict.findings[0].cause));
}

void html_print_verdict(const struct html_page *page)
{
	const struct verdict *verdict = &page->overview->story->verdict;
	const struct overview *overview = page->overview;
	FILE *out = page->out;

	fprintf(out, "<section id=\"verdict\" class=\"%s\">\n",
		tone_of(verdict->findings[0].cause));
	print_finding(out, &verdict->findings[0], verdict->meaning, true);
	if (overview->sums.callbacks) {
		fprintf(out, "<p class=\"note\">%llu callbacks from ",
			(unsigned long long)overview->sums.callbacks);
		html_print_time(page, overview->first_at, HTML_YEAR, HTML_SECOND_END);
		fputs(" to ", out);
		html_print_time(page, overview->last_at, HTML_YEAR, HTML_SECOND_END);
		fputs(" (UTC", out);
		html_print_time(page, overview->first_at, HTML_OFFSET, HTML_OFFSET_END);
		fputs(")</p>\n", out);
	}
	/* That no callback was recognised is among the verdict's own warnings. */
	if (overview->scope.other_requests) {
		fputs("<p class=\"note\" id=\"scope\">", out);
		html_print_text(out, REPORT_SCOPE_NOTE(&overview->scope));
		fputs("</p>\n", out);
	}
	for (size_t i = 0; i < verdict->warning_count; i++) {
		fputs("<p class=\"warn\">Warning: ", out);
		print_advice(out, verdict->warnings[i]);
		fputs("</p>\n", out);
	}
	for (size_t i = 1; i < verdict->finding_count; i++) {
		fputs("<div class=\"finding\">", out);
		print_finding(out, &verdict->findings[i], verdict->findings[i].meaning, false);
		fputs("</div>\n", out);
	}
	fputs("</section>\n", out);
}
