#include "view/html/worst.h"

#include "base/text.h"
#include "view/html/waterfall.h"

const char html_worst_style[] =
	"#events .fate{font-size:15px;margin:16px 0 0}#events h4{font-size:14px;margin:0}\n"
	"#events ol{margin:4px 0 0;padding-left:2.4em}#events li{break-inside:avoid}\n"
	"#events li.skipped{list-style:none}#events li p{margin:1px 0}\n";

static void introduce_never_acked(FILE *out, const struct worst *worst, size_t shown)
{
	uint64_t count = worst->never_acked - worst->unchecked;

	fprintf(out,
		"<h3 class=\"fate bad\">Never acknowledged</h3><p class=\"note\">%s had "
		"no acknowledged attempt in these files. The sender may yet try again, or have reached a "
		"host whose file is not here.",
		TEXT_COUNT(count, "event"));
	if (count > shown)
		fprintf(out, " The %zu that failed first are shown.", shown);
	fputs("</p>\n", out);
}

static void introduce_unknown(FILE *out, const struct worst *worst)
{
	fputs("<h3 class=\"fate warn\">Failed, and not known to have come again</h3>"
	      "<p class=\"note\">Nothing in these attempts ties them to a retry, so their payments "
	      "may have been acknowledged later.",
	      out);
	if (worst->unlinked_failures > WORST_EVENTS)
		fprintf(out, " There are %llu such attempts, and the first %d are shown.",
			(unsigned long long)worst->unlinked_failures, WORST_EVENTS);
	fputs("</p>\n", out);
}

static void introduce(FILE *out, const struct worst *worst, enum worst_fate fate, size_t shown)
{
	if (fate == FATE_NEVER_ACKED)
		introduce_never_acked(out, worst, shown);
	else if (fate == FATE_UNKNOWN)
		introduce_unknown(out, worst);
	else
		fputs("<h3 class=\"fate\">The most delayed</h3><p class=\"note\">From the payment, or the "
		      "earliest time that is known, until the event was acknowledged and handled. "
		      "Most senders give their times in whole seconds.</p>\n",
		      out);
}

static void print_limits(FILE *out, const struct worst *worst)
{
	if (worst->unchecked)
		fprintf(out,
			"<p class=\"warn\">%s had no acknowledged attempt in this report's period "
			"and containers, and %s not looked for outside them: that is done for %d "
			"at most.</p>\n",
			TEXT_COUNT(worst->unchecked, "more event"),
			TEXT_AGREE(worst->unchecked, "{was|were}"), STORE_IDS_MAX);
	if (worst->failures.left_out)
		fprintf(out,
			"<p class=\"warn\">Only %d failed events are followed, so %s %s left "
			"out.</p>\n",
			FAILURES_MAX, TEXT_COUNT(worst->failures.left_out, "failed attempt"),
			TEXT_AGREE(worst->failures.left_out, "{is|are}"));
}

void html_print_worst(const struct html_page *page)
{
	const struct worst *worst = page->overview->worst;
	size_t counts[FATE_COUNT] = {0};
	FILE *out = page->out;

	fputs("<section id=\"events\"><h2>The worst payments <small>each with its numbered "
	      "attempts; segments under 1 ms are left out</small></h2>\n",
	      out);
	print_limits(out, worst);
	for (size_t i = 0; i < worst->event_count; i++)
		counts[worst->events[i]->fate]++;
	for (size_t i = 0; i < worst->event_count; i++) {
		enum worst_fate fate = worst->events[i]->fate;

		if (!i || fate != worst->events[i - 1]->fate)
			introduce(out, worst, fate, counts[fate]);
		html_print_waterfall(page, worst->events[i]);
	}
	fputs("</section>\n", out);
}
