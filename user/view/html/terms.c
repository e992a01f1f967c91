#include "view/html/terms.h"

#include "base/array.h"
#include "record/names.h"

const char *const html_segment_meanings[] = {
	[SEGMENT_TCP] = "opening the connection, across the network",
	[SEGMENT_EDGE_BACKLOG] = "queueing until the proxy accepted the connection",
	[SEGMENT_TLS] = "agreeing on encryption with the sender",
	[SEGMENT_SENDER] = "waiting for the sender to begin its request",
	[SEGMENT_EDGE_WAIT] = "waiting for the proxy to read the request",
	[SEGMENT_UPLOAD] = "waiting for the rest of the request from the sender",
	[SEGMENT_PROXY] = "in the proxy, before it passed the request on or answered it",
	[SEGMENT_FAILOVER] = "lost on servers that failed, before the proxy tried another",
	[SEGMENT_CONNECT] = "connecting from the proxy to the app",
	[SEGMENT_REMOTE] = "waiting for a server behind the proxy that hooklag could not see into",
	[SEGMENT_APP_BACKLOG] = "queueing until a worker of the app accepted the connection",
	[SEGMENT_APP_WAIT] = "waiting for the app to read the request",
	[SEGMENT_DISPATCH] = "in the app's framework, before the handler began",
	[SEGMENT_HANDLER] = "in the app's own code, with its calls to databases and other services",
	[SEGMENT_REPLY] = "passing the app's answer back through the proxy",
	[SEGMENT_DOWNLOAD] = "waiting for the sender to take the answer",
};
ARRAY_COVERS(html_segment_meanings, SEGMENT_COUNT);

struct term {
	const char *name, *meaning;
};

static const struct term general_terms[] = {
	{"callback", "a request in which a payment provider, the sender, announces an event such "
		     "as a payment"},
	{"event", "one thing that a provider announces, however many attempts that takes"},
	{"attempt", "one delivery of an event; a sender tries again until one is acknowledged"},
	{"acknowledged", "answered in the way that the sender takes for success"},
	{"failed", "ended without being acknowledged"},
	{"handled", "the app has finished with the event, which may be after its answer"},
	{"visible", "the app has said that customers can see the result"},
	{"host", "a server on which hooklag recorded callbacks"},
	{"proxy", "the web server, such as nginx, that takes a request and passes it to the app"},
	{"finding", "a cause of delay or failure that the records show; its confidence says how "
		    "firmly"},
	{"mean", "the sum of the times, divided by the number of callbacks"},
	{"p50, p95, p99", "percentiles: the times that 50%, 95% and 99% of callbacks did not "
			  "exceed. p50 is the typical one, and max is the longest"},
	{"ms, s, m, h", "thousandths of a second, seconds, minutes and hours. A dash stands for "
			"what was not measured"},
};

static const struct term handler_terms[] = {
	{"cpu", "computing"},
	{"runqueue", "ready to compute, but given no processor"},
	{"downstream", "waiting for another service, such as a database"},
	{"blocked", "waiting for anything else, such as a lock or the disk"},
};

static const struct term clock_terms[] = {
	{"ok", "checked against a time server, and right"},
	{"drifted", "shown to be wrong"},
	{"unsynced", "no time service vouches for it, though it may be right"},
	{"stale", "its time service has stopped updating it"},
	{"unverified", "no fault is known, but nothing checked it"},
	{"by", "what gave the offset: a time server (ntp), the other hosts (peers), the senders' "
	       "timestamps (senders), or a jump of the clock (step)"},
};

static void begin_list(FILE *out, const char *title, const char *note)
{
	fprintf(out, "<div><h3>%s <small>%s</small></h3><dl>\n", title, note);
}

static void print_list(FILE *out, const char *title, const struct term *terms, size_t count)
{
	begin_list(out, title, "");
	for (size_t i = 0; i < count; i++)
		fprintf(out, "<dt>%s</dt><dd>%s</dd>\n", terms[i].name, terms[i].meaning);
	fputs("</dl></div>\n", out);
}

static void print_segments(const struct html_page *page)
{
	begin_list(page->out, "Segments", "are the stages of a callback, and add up to its total");
	for (size_t i = 0; i < SEGMENT_COUNT; i++) {
		if (!page->overview->segment[i].count)
			continue;
		fputs("<dt>", page->out);
		html_print_segment(page->out, i);
		fprintf(page->out, "</dt><dd>%s</dd>\n", html_segment_meanings[i]);
	}
	fputs("</dl></div>\n", page->out);
}

void html_print_terms(const struct html_page *page)
{
	FILE *out = page->out;

	fputs("<section id=\"terms\"><h2>Terms</h2><div class=\"columns\">\n", out);
	print_list(out, "In general", general_terms, ARRAY_SIZE(general_terms));
	print_list(out, "Clocks", clock_terms, ARRAY_SIZE(clock_terms));
	if (page->overview->sums.callbacks)
		print_segments(page);
	if (page->overview->segment[SEGMENT_HANDLER].count)
		print_list(out, "Inside the handler", handler_terms, ARRAY_SIZE(handler_terms));
	fputs("</div></section>\n", out);
}
