#include "view/html/style.h"

#include "base/array.h"
#include "record/record.h"
#include "view/html/verdict.h"
#include "view/html/worst.h"

/* One family of hues for each party: the sender, the proxy, the app's queue, the handler. */
static const char *const segment_colours[] = {
	[SEGMENT_TCP] = "#5f6b7a",	    [SEGMENT_TLS] = "#8d99a8",
	[SEGMENT_SENDER] = "#bcc5cf",	    [SEGMENT_UPLOAD] = "#a68f78",
	[SEGMENT_EDGE_BACKLOG] = "#1d4f9c", [SEGMENT_EDGE_WAIT] = "#6aaef0",
	[SEGMENT_PROXY] = "#2f7ed8",	    [SEGMENT_FAILOVER] = "#7a4fc4",
	[SEGMENT_CONNECT] = "#b59ce8",	    [SEGMENT_REMOTE] = "#c85aa8",
	[SEGMENT_DOWNLOAD] = "#8a97a8",	    [SEGMENT_REPLY] = "#58c4dd",
	[SEGMENT_APP_BACKLOG] = "#e8710a",  [SEGMENT_APP_WAIT] = "#f5b942",
	[SEGMENT_DISPATCH] = "#8fd3a8",	    [SEGMENT_HANDLER] = "#178a6b",
};
ARRAY_COVERS(segment_colours, SEGMENT_COUNT);

static const char style[] =
	":root{color-scheme:light dark;--ink:#1b2430;--soft:#5a6675;--line:#e1e5eb;"
	"--page:#f5f6f8;--card:#fff;--bad:#c62f26;--good:#14795d;--warn:#946200}\n"
	"@media(prefers-color-scheme:dark){:root{--ink:#e6eaf0;--soft:#9aa6b5;--line:#313a46;"
	"--page:#12161c;--card:#1b212a;--bad:#ff8078;--good:#4fcfa6;--warn:#f0be55}}\n"
	"*{box-sizing:border-box}\n"
	"body{margin:0 auto;padding:16px 20px;max-width:1120px;background:var(--page);"
	"color:var(--ink);font:14px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}\n"
	"section{background:var(--card);border:1px solid var(--line);border-radius:8px;"
	"padding:16px 20px;margin-bottom:14px}\n"
	"h1{font-size:24px;margin:0 0 6px;line-height:1.25}h2{font-size:17px;margin:0}\n"
	"h3{font-size:14px;margin:0}p{margin:4px 0}\n"
	"code{font-family:ui-monospace,monospace;font-size:.95em}\n"
	"small,.note,th,footer{color:var(--soft);font-size:13px;font-weight:400}\n"
	".bad{color:var(--bad)}.good{color:var(--good)}.warn{color:var(--warn)}\n"
	"#verdict{border-left:6px solid currentColor}#verdict>*{color:var(--ink)}\n"
	"#verdict>.warn{color:var(--warn)}#verdict>.note{color:var(--soft)}\n"
	".finding,.event{border-top:1px solid var(--line);margin-top:12px;padding-top:10px}\n"
	".scroll{overflow-x:auto;margin-top:8px}.scroll svg{min-width:760px}\n"
	"table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}\n"
	"th,td{padding:3px 8px;text-align:right;white-space:nowrap;"
	"border-bottom:1px solid var(--line)}\n"
	"th:first-child,td:first-child,.left{text-align:left}\n"
	"summary{cursor:pointer;color:var(--soft);margin-top:8px}\n"
	"svg{display:block;width:100%;height:auto}svg text{fill:var(--soft);font-size:11px}\n"
	"svg line{stroke:var(--line)}svg .zero{stroke:var(--soft)}rect{fill:var(--c,transparent)}\n"
	"path{fill:none;stroke:var(--c);stroke-width:1.6;stroke-linecap:round;"
	"stroke-linejoin:round}path.dots{stroke-width:5}\n"
	".p50{--c:#2f7ed8}.p95{--c:#e8a020}.p99{--c:#d6453c}.later{--c:#9aa6b566}\n"
	".grid{display:grid;grid-template-columns:repeat(auto-fill,minmax(300px,1fr));"
	"gap:12px 20px;margin-top:10px}\n"
	".keys span{margin-right:14px;display:inline-block;font-size:13px}\n"
	".key{display:inline-block;width:10px;height:10px;border-radius:2px;margin-right:5px;"
	"background:var(--c)}\n"
	".track{position:relative;height:14px;min-width:120px}\n"
	".track i{position:absolute;height:100%;min-width:1px;background:var(--c)}\n"
	".fall{display:grid;grid-template-columns:110px 70px 1fr;gap:1px 10px;align-items:center;"
	"font-size:13px;margin:4px 0 8px}.fall b{text-align:right;font-weight:400}\n"
	".fall .track{height:11px;border-left:1px solid var(--line)}\n"
	"@media print{section,.event{break-inside:avoid}*{print-color-adjust:exact}}\n";

void html_print_style(FILE *out)
{
	fprintf(out, "<style>\n%s%s%s", style, html_verdict_style, html_worst_style);
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		fprintf(out, ".s%zu{--c:%s}", i, segment_colours[i]);
	fputs("\n</style>\n", out);
}
