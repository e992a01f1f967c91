#include "view/html/style.h"

#include "base/array.h"
#include "record/record.h"
#include "view/html/verdict.h"
#include "view/html/worst.h"

/* One family of hues for each party: the sender, the proxy, the app's queue, the handler. */
static const char *const segment_colours[] = {
	[SEGMENT_TCP] = "#6b7787",	    [SEGMENT_TLS] = "#8d99a8",
	[SEGMENT_SENDER] = "#bcc5cf",	    [SEGMENT_UPLOAD] = "#a68f78",
	[SEGMENT_EDGE_BACKLOG] = "#3f5fc0", [SEGMENT_EDGE_WAIT] = "#6aaef0",
	[SEGMENT_PROXY] = "#2f7ed8",	    [SEGMENT_FAILOVER] = "#8a5fd4",
	[SEGMENT_CONNECT] = "#b59ce8",	    [SEGMENT_REMOTE] = "#c85aa8",
	[SEGMENT_DOWNLOAD] = "#a3a847",	    [SEGMENT_REPLY] = "#58c4dd",
	[SEGMENT_APP_BACKLOG] = "#e8710a",  [SEGMENT_APP_WAIT] = "#f5b942",
	[SEGMENT_DISPATCH] = "#8fd3a8",	    [SEGMENT_HANDLER] = "#178a6b",
};
ARRAY_COVERS(segment_colours, SEGMENT_COUNT);

/* Colours, text and cards. Paper is always light. */
static const char text_style[] =
	":root{--ink:#1b2430;--soft:#566271;--line:#dde2e9;--page:#f5f6f8;--card:#fff;"
	"--bad:#bf2a21;--good:#127055;--warn:#855800;--link:#1c5fb8;--tint:#fdf3dc}\n"
	"@media screen and (prefers-color-scheme:dark){:root{color-scheme:dark;--ink:#e6eaf0;"
	"--soft:#a3aebc;--line:#37414e;--page:#12161c;--card:#1b212a;--bad:#ff8078;"
	"--good:#4fcfa6;--warn:#f0be55;--link:#85b8ff;--tint:#372e19}}\n"
	"*{box-sizing:border-box}\n"
	"body{margin:0 auto;padding:8px 20px 16px;max-width:1120px;background:var(--page);"
	"color:var(--ink);font:14px/1.45 system-ui,sans-serif;overflow-wrap:anywhere;"
	"-webkit-text-size-adjust:100%}\n"
	"section{background:var(--card);border:1px solid var(--line);border-radius:8px;"
	"padding:16px 20px;margin-bottom:14px}\n"
	"h1{font-size:24px;margin:0 0 6px;line-height:1.25}h2{font-size:17px;margin:0}\n"
	"h3{font-size:14px;margin:0}p{margin:4px 0}a{color:var(--link)}\n"
	"nav{margin-bottom:4px;font-size:13px}nav a{display:inline-block;"
	"padding:5px 12px 5px 0}\n"
	"code{font-family:ui-monospace,monospace;font-size:.95em}\n"
	"small,.note,th,footer{color:var(--soft);font-size:13px;font-weight:400}\n"
	".bad{color:var(--bad)}.good{color:var(--good)}.warn{color:var(--warn)}\n"
	".flag{display:block;margin-top:4px;padding:4px 8px;border-radius:4px;font-size:13px;"
	"background:var(--tint)}\n"
	".tag{white-space:nowrap;border:1px solid;border-radius:9px;padding:0 6px;"
	"font-size:12px}\n"
	"#verdict{border-left:6px solid currentColor}#verdict>*{color:var(--ink)}\n"
	"#verdict>.warn{color:var(--warn)}#verdict>.note{color:var(--soft)}\n"
	".finding,.event{border-top:1px solid var(--line);margin-top:12px;padding-top:10px}\n"
	"summary{cursor:pointer;color:var(--link);padding:6px 0;font-size:13px}\n"
	"#segments h3,#terms h3{margin-top:14px}\n"
	"dl{margin:4px 0}#terms dl,.shares{display:grid;grid-template-columns:auto 1fr;"
	"gap:2px 14px;font-size:13px}\n"
	"#terms dt{font-weight:600;min-width:9em}dd{margin:0}\n"
	"#terms dt,.shares dt,.whole{white-space:nowrap}\n"
	".columns{columns:420px;gap:32px}.columns>div{break-inside:avoid;display:flow-root}\n"
	".keys>span,.value span{margin-right:10px;display:inline-block}.keys{font-size:13px}\n"
	".key{display:inline-block;width:10px;height:10px;border-radius:2px;margin-right:5px;"
	"background:var(--c)}\n"
	".track{position:relative;height:14px;margin-right:1px}\n"
	".track i{position:absolute;height:100%;min-width:1px;background:var(--c)}\n"
	".later{--c:#9aa6b566}\n"
	".fall{display:grid;grid-template-columns:110px 70px 1fr;gap:1px 10px;"
	"align-items:center;font-size:13px;margin:4px 0 8px}.fall b{text-align:right;"
	"font-weight:400}\n"
	".fall .track{height:11px;border-left:1px solid var(--line)}\n";

/* Tables, where there is room for them. */
static const char table_style[] =
	"table{border-collapse:collapse;width:100%;margin-top:6px;"
	"font-variant-numeric:tabular-nums}\n"
	"tr{border-bottom:1px solid var(--line)}\n"
	"th,td{padding:4px 8px;text-align:right;white-space:nowrap}\n"
	"tr>:first-child,.rest{text-align:left;white-space:normal}\n"
	"tr>:first-child{padding-left:0;min-width:130px}.rest{width:32%;padding:4px 0 4px 20px}\n"
	"td.rest{font-size:13px}\n";

/* The axes and the radio buttons are placed in percent of .plot, whose height is --h. */
static const char chart_style[] =
	"figure{margin:10px 0 0;--h:110px;min-width:0}figure.wide{--h:190px}\n"
	".grid{display:grid;"
	"grid-template-columns:repeat(auto-fill,minmax(min(300px,100%),1fr));gap:0 24px}\n"
	/* Charts that are side by side share their rows, so that their plots line up. */
	".grid figure{display:grid;grid-template-rows:subgrid;grid-row:span 4;"
	"grid-template-columns:100%}\n"
	".lanes,.plot{margin-left:52px;position:relative}.lanes{align-self:end;"
	"padding-bottom:10px}\n"
	".lane{position:relative;padding-bottom:5px;font-size:13px}.lane>p{display:flex;"
	"margin:7px 0 1px}\n"
	".lane span{flex-shrink:100000}.lane a{color:var(--bad);text-decoration:none}\n"
	".lane i{position:absolute;bottom:0;height:4px;background:var(--bad)}\n"
	".lane b{display:inline-block;min-width:18px;border-radius:9px;text-align:center;"
	"line-height:18px;background:var(--bad);color:var(--card)}\n"
	".levels,.plot svg,.plot input{height:var(--h)}\n"
	".plot svg{position:absolute;top:0;width:100%;overflow:visible;"
	"z-index:1;pointer-events:none}\n"
	".levels,.times{position:relative;font-size:11px;line-height:13px;color:var(--soft)}\n"
	".level{position:absolute;width:100%;border-top:1px solid var(--line)}"
	".zero{border-color:var(--soft)}\n"
	".level span{position:absolute;right:100%;top:-7px;padding-right:5px;"
	"white-space:nowrap}\n"
	".times{height:35px}.tall{height:48px}.sparse{display:none}\n"
	".times span{position:absolute;transform:translateX(-50%);text-align:center;"
	"white-space:pre}\n"
	".times span::before{content:'';display:block;margin:0 auto 1px;width:1px;height:5px;"
	"background:var(--soft)}\n"
	"path{fill:var(--c)}\n"
	".line{fill:none;stroke:var(--c);stroke-width:1.8;stroke-linecap:round;"
	"stroke-linejoin:round;vector-effect:non-scaling-stroke}.line.p99{stroke-width:3.2}path.line.dots{stroke-width:6}\n"
	".p50{--c:#2f7ed8}.p95{--c:#c98300}.p99{--c:#c04a9e}.gap{--c:#8d99a840}\n"
	".failed,.span{--c:var(--bad)}.key.failed{border-radius:5px;width:7px;height:7px}\n"
	".key.span{width:18px;height:4px;border-radius:0;vertical-align:middle}\n"
	".plot input{appearance:none;position:absolute;top:0;margin:0;border-radius:0;"
	"cursor:pointer;background:none}\n"
	".plot input:checked{background:#2f7ed81c}\n"
	".plot input:checked::before{content:'';position:absolute;left:calc(50% - 5px);top:-7px;"
	"border:5px solid transparent;border-top:7px solid var(--link)}\n"
	".plot input:focus-visible{outline:2px solid var(--link)}\n"
	".value{display:none;position:relative;margin-left:-52px;border-radius:6px;"
	"background:var(--page);font-size:13px;padding:5px 8px}\n"
	".value p{margin:0}.value small{display:flex;align-items:center;min-height:34px;"
	"padding-right:80px;font-size:12px;line-height:1.3}\n"
	"input:checked+.value{display:block}\n"
	".value label{position:absolute;top:3px;right:3px;width:38px;height:36px;"
	"cursor:pointer;border:1px solid var(--line);border-radius:5px;background:var(--card)}"
	".value .back{right:44px}\n"
	".value label::after{content:'';position:absolute;left:11px;top:12px;width:8px;"
	"height:8px;border:solid var(--link);border-width:2px 2px 0 0;rotate:45deg}\n"
	".value .back::after{left:15px;rotate:225deg}\n"
	/* A mouse shows the period under it, unless the keyboard is in use. */
	"@media screen and (hover:hover){.plot input:hover{background:#8d99a833}\n"
	".plot:has(input:hover):not(:has(:focus-visible)) .value{display:none}\n"
	".plot:not(:has(:focus-visible)) input[type]:hover+.value{display:block}}\n"
	"figure table,figure thead,figure tbody{display:block}figure tbody{max-height:320px;"
	"overflow:auto}\n"
	"figure tr{display:grid;grid-template-columns:repeat(5,1fr);font-size:12px}\n"
	"figure th,figure td{padding:1px 0;font-size:12px}"
	"figure tr>:first-child{grid-column:1/-1}\n";

/* For a phone. A row's figures go under its name. */
static const char narrow_style[] =
	"@media(max-width:680px){body{padding:4px 6px 12px}section{padding:12px}"
	"h1{font-size:20px}\n"
	".dense{display:none}.sparse{display:block}figure.wide{--h:150px}\n"
	"table,thead,tbody{display:block}tr{display:flex;flex-wrap:wrap;padding:4px 0}\n"
	"th,td{flex:1 1 18%;min-width:0;padding:1px 0;font-size:13px}th{font-size:12px}\n"
	"tr>:first-child,.rest{flex:0 0 100%;width:auto;padding:1px 0}"
	"th.rest,td.rest:empty{display:none}\n"
	"td+td small{display:block}.fall{grid-template-columns:92px 54px 1fr;gap:1px 6px}\n"
	"#terms dl,.shares{display:block}#terms dd,.shares dd{margin:0 0 4px 15px}}\n";

/* What is folded is printed too, except for the long tables that repeat a chart. */
static const char print_style[] =
	"@page{margin:12mm}\n"
	"@media print{*{print-color-adjust:exact;-webkit-print-color-adjust:exact}\n"
	"body{padding:0;background:none;font-size:13px}\n"
	"section{border:0;border-radius:0;padding:0;margin-bottom:20px}"
	"#verdict{padding-left:12px}\n"
	".screen,.value label,details.long{display:none}.value small{min-height:0;padding:0}\n"
	"details::details-content{content-visibility:visible}summary{list-style:none;"
	"color:var(--soft)}\n"
	"figure,p,tr,.fall,.finding,.event{break-inside:avoid}h2,h3,h2+.note,summary{break-after:avoid}\n"
	".grid{display:block;font-size:0;orphans:1;widows:1}.grid figure{display:inline-block;vertical-align:top;"
	"width:47%;margin-right:3%;font-size:13px}\n"
	"#hosts .rest{width:38%;padding-left:12px;font-size:11px}th,td{padding:3px 6px}\n"
	".columns{columns:2}#terms dl{font-size:12px;"
	"gap:2px 6px}}\n";

void html_print_style(FILE *out)
{
	fprintf(out, "<style>\n%s%s%s%s%s%s%s", text_style, table_style, chart_style, narrow_style,
		print_style, html_verdict_style, html_worst_style);
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		fprintf(out, ".s%zu{--c:%s}", i, segment_colours[i]);
	fputs("\n</style>\n", out);
}
