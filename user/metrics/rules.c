#include "metrics/rules.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "metrics/exposition.h"
#include "record/json.h"
#include "record/names.h"

#define HOST_DEFAULT_US 250000
/* These lags start on the sender's clock, which often counts whole seconds. */
#define SENDER_DEFAULT_US 5000000
#define BASELINE_FACTOR 2
#define TEXT_SIZE 2048

/* In the texts of a rule, @NAME@ stands for a variable. */
struct rule {
	const char *alert, *severity, *expr, *summary, *next;
};

enum variable {
	WINDOW,
	JOB,
	METRIC,
	KIND,
	NAME,
	LIMIT,
	BUCKET,
	SHOWN_LIMIT,
	VARIABLE_COUNT
};

static const char *const variable_names[VARIABLE_COUNT] = {"@WINDOW@", "@JOB@",	       "@METRIC@",
							   "@KIND@",   "@NAME@",       "@LIMIT@",
							   "@BUCKET@", "@SHOWN_LIMIT@"};

struct printer {
	FILE *out;
	bool json;
	size_t printed;
	char hold[32];
	char values[VARIABLE_COUNT][RECORD_HOST_SIZE];
};

#define GROWTH(series) "sum by (job, instance, host) (increase(hooklag_" series "[@WINDOW@]))"
#define P95(series)                                                                                \
	"histogram_quantile(0.95, sum by (job, instance, host, le) (rate(hooklag_" series          \
	"[@WINDOW@])))"
/* Three callbacks at least, so that one straggler on a quiet host wakes nobody. */
#define ENOUGH " > 2.5"
#define SHARE_OF_CALLBACKS(series)                                                                 \
	GROWTH(series) "\n/ " GROWTH("callbacks_total") " > 0.05\nand " GROWTH(series) ENOUGH
#define HOST_P95 P95("callback_duration_seconds_bucket")
#define ON_HOST " on {{ $labels.host }}"
#define DURATION "{{ $value | humanizeDuration }}"
#define SHARE "{{ $value | humanizePercentage }}"
#define DIAGNOSE "Run hooklag diagnose on that host's database."

/* clang-format off */
static const struct rule threshold_rule = {
	NULL, "warning",
	P95("@METRIC@_bucket{@KIND@=\"@NAME@\"}") " > @LIMIT@\n"
	"and " GROWTH("@METRIC@_count{@KIND@=\"@NAME@\"}") "\n"
	"- " GROWTH("@METRIC@_bucket{@KIND@=\"@NAME@\", le=~\"@BUCKET@\"}") ENOUGH,
	"The @NAME@ @KIND@" ON_HOST " is " DURATION " at p95, over @SHOWN_LIMIT@",
	DIAGNOSE};

static const struct rule fixed_rules[] = {
	{"HooklagInstanceSlow", "warning",
	 /* ">= 0" drops the NaN of a host with no traffic. */
	 HOST_P95 " > 0.25\n"
	 "> 3 * (scalar(sum(" HOST_P95 " >= 0))\n"
	 "- " HOST_P95 ")\n"
	 "/ (scalar(count(" HOST_P95 " >= 0)) - 1)\n"
	 "and " GROWTH("callback_duration_seconds_count") "\n"
	 "- " GROWTH("callback_duration_seconds_bucket{le=\"0.25\"}") ENOUGH,
	 "Callbacks" ON_HOST " take " DURATION " at p95, over 3 times the other hosts' mean",
	 "Run hooklag diagnose on all hosts' databases together."},
	{"HooklagEdgeRejections", "critical", SHARE_OF_CALLBACKS("edge_rejections_total"),
	 "The proxy" ON_HOST " refuses " SHARE " of callbacks",
	 "Check its allow-list, rate limit, WAF and upstreams."},
	{"HooklagNotAcknowledged", "critical", SHARE_OF_CALLBACKS("unacknowledged_callbacks_total"),
	 SHARE " of callbacks" ON_HOST " are not acknowledged, and will be sent again", DIAGNOSE},
	{"HooklagEventFailingRepeatedly", "critical", GROWTH("repeated_failures_total") " > 0",
	 "An event has failed" ON_HOST " at its third attempt or later",
	 "Run hooklag diagnose on that host's database, then hooklag show with the event's id."},
	{"HooklagBacklogOverflow", "critical",
	 GROWTH("failed_connections_total{outcome=\"backlog_overflow\"}") " > 0",
	 "A full accept queue" ON_HOST " is turning connections away",
	 "Run hooklag doctor there to see what is waiting."},
	{"HooklagClockDrift", "critical",
	 "hooklag_clock_offset_seconds and ignoring (state) hooklag_clock_state{state=\"drifted\"} == 1",
	 "The clock" ON_HOST " is off by " DURATION,
	 "Check its NTP daemon. Lags from that host are wrong by this much."},
	{"HooklagClockBehindSenders", "warning", SHARE_OF_CALLBACKS("early_callbacks_total"),
	 SHARE " of callbacks" ON_HOST " arrive before they were sent",
	 "Its clock is slow, or a time zone is wrong. Run hooklag clock --ntp there."},
	{"HooklagClockStepped", "warning", GROWTH("clock_steps_total") " > 0",
	 "The clock" ON_HOST " has jumped", "Run hooklag clock on that host's database."},
	{"HooklagNtpDaemonDead", "warning", "hooklag_clock_state{state=~\"stale|unsynced\"} == 1",
	 "Nothing is keeping the clock right" ON_HOST ": it is {{ $labels.state }}",
	 "Start its NTP daemon. chrony needs rtcsync to tell the kernel that it is in sync."},
	{"HooklagTracerDown", "critical",
	 "up{job=\"@JOB@\"} == 0\n"
	 "or (up == 0 and on (job, instance) last_over_time(hooklag_build_info[1h]))",
	 "hooklag at {{ $labels.instance }} does not answer",
	 "Run systemctl status hooklag there. Its callbacks are not being recorded."},
	{"HooklagLosingEvents", "warning",
	 "increase(hooklag_lost_events_total[@WINDOW@]) > 0",
	 "hooklag" ON_HOST " is losing events ({{ $labels.where }})",
	 "Check that host's disk space and load. Its figures are incomplete."},
	{"HooklagCannotSee", "warning",
	 "increase(hooklag_unseen_connections_total{reason=~\"tls_unreadable|io_uring|spliced|32_bit\"}[@WINDOW@]) > 0",
	 "hooklag" ON_HOST " cannot read some connections ({{ $labels.reason }})",
	 "Run hooklag doctor there."},
	{"HooklagProbeFailing", "critical", "hooklag_probe_success == 0",
	 "{{ $labels.target }} fails from {{ $labels.instance }}",
	 "Run hooklag probe on that URL to see which phase fails."},
};
/* clang-format on */

void rules_baseline_add(void *context, const struct record *record)
{
	struct rules_baseline *baseline = context;

	if (record->type != RECORD_CALLBACK)
		return;
	baseline->callbacks++;
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		percentiles_add(&baseline->segment[i], record->callback.segment_us[i]);
	for (size_t i = 0; i < LAG_COUNT; i++)
		percentiles_add(&baseline->lag[i], record->callback.lag_us[i]);
}

void rules_baseline_free(struct rules_baseline *baseline)
{
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		percentiles_free(&baseline->segment[i]);
	for (size_t i = 0; i < LAG_COUNT; i++)
		percentiles_free(&baseline->lag[i]);
}

#define SET(printer, variable, ...)                                                                \
	snprintf((printer)->values[variable], sizeof((printer)->values[0]), __VA_ARGS__)

static char *expand(const struct printer *printer, const char *text, char out[TEXT_SIZE])
{
	size_t length = 0;

	while (*text && length < TEXT_SIZE - sizeof(printer->values[0])) {
		size_t i = 0;

		while (i < VARIABLE_COUNT &&
		       strncmp(text, variable_names[i], strlen(variable_names[i])) != 0)
			i++;
		if (i == VARIABLE_COUNT) {
			out[length++] = *text++;
			continue;
		}
		length += snprintf(out + length, TEXT_SIZE - length, "%s", printer->values[i]);
		text += strlen(variable_names[i]);
	}
	out[length] = '\0';
	return out;
}

/* A JSON string is a YAML one too. */
static void print_member(const struct printer *printer, const char *indent, const char *key,
			 const char *text, const char *json_after)
{
	char expanded[TEXT_SIZE];

	if (printer->json)
		fprintf(printer->out, "\"%s\":", key);
	else
		fprintf(printer->out, "%s%s: ", indent, key);
	json_print_text(printer->out, expand(printer, text, expanded));
	fputs(printer->json ? json_after : "\n", printer->out);
}

static void print_expr(const struct printer *printer, const char *expr)
{
	char expanded[TEXT_SIZE], *rest = expand(printer, expr, expanded);

	if (printer->json) {
		print_member(printer, "", "expr", expr, ",");
		return;
	}
	fputs("        expr: |\n", printer->out);
	while (rest)
		fprintf(printer->out, "          %s\n", strsep(&rest, "\n"));
}

/* `basis` is NULL for a fixed rule. */
static void print_rule(struct printer *printer, const struct rule *rule, const char *basis)
{
	const char *inner = "          ";
	FILE *out = printer->out;

	if (printer->json)
		fprintf(out, "%s{\"alert\":\"%s\",", printer->printed ? "," : "", rule->alert);
	else
		fprintf(out, "\n      - alert: %s\n", rule->alert);
	printer->printed++;
	print_expr(printer, rule->expr);
	print_member(printer, "        ", "for", printer->hold, ",");
	fputs(printer->json ? "\"labels\":{" : "        labels:\n", out);
	if (basis)
		print_member(printer, inner, printer->values[KIND], "@NAME@", ",");
	print_member(printer, inner, "severity", rule->severity, "},");
	fputs(printer->json ? "\"annotations\":{" : "        annotations:\n", out);
	print_member(printer, inner, "summary", rule->summary, ",");
	if (basis)
		print_member(printer, inner, "threshold", basis, ",");
	print_member(printer, inner, "description", rule->next, "}}");
}

/*
 * A threshold sits on a bucket's bound, where histogram_quantile() does not have to guess. It
 * stays under the last bound, which that function never exceeds.
 */
static int64_t bound_above(const struct buckets *buckets, int64_t value_us)
{
	size_t index = buckets_find(buckets, value_us);

	return buckets->upper_us[index < buckets->count - 2 ? index : buckets->count - 2];
}

static void print_threshold(struct printer *printer, const char *alert, const char *name,
			    const struct percentiles *samples, const struct buckets *buckets,
			    int64_t default_us)
{
	struct rule rule = threshold_rule;
	int64_t limit_us = default_us;
	char basis[160];

	if (samples->count < RULES_SAMPLES_MIN) {
		snprintf(basis, sizeof(basis),
			 "The default: the baseline has %llu of the %d samples needed.",
			 (unsigned long long)samples->count, RULES_SAMPLES_MIN);
	} else {
		int64_t p95_us = percentiles_at(samples, 95);

		if (p95_us > default_us / BASELINE_FACTOR)
			limit_us = bound_above(buckets, p95_us < INT64_MAX / BASELINE_FACTOR
								? BASELINE_FACTOR * p95_us
								: INT64_MAX);
		snprintf(basis, sizeof(basis), "From the baseline: p95 was %s in %llu samples.",
			 TEXT_DURATION(p95_us), (unsigned long long)samples->count);
	}
	rule.alert = alert;
	SET(printer, NAME, "%s", name);
	SET(printer, LIMIT, "%g", limit_us / 1e6);
	/* Prometheus 3 stores le="1" as le="1.0". */
	SET(printer, BUCKET, "%g%s", limit_us / 1e6, limit_us % 1000000 ? "" : "([.]0)?");
	SET(printer, SHOWN_LIMIT, "%s", TEXT_DURATION(limit_us));
	print_rule(printer, &rule, basis);
}

static void format_period(char *out, size_t size, int64_t period_us)
{
	long long seconds = (period_us + 999999) / 1000000;

	if (seconds && seconds % 60 == 0)
		snprintf(out, size, "%lldm", seconds / 60);
	else
		snprintf(out, size, "%llds", seconds);
}

void rules_print(FILE *out, const struct rules_baseline *baseline,
		 const struct rules_options *options)
{
	struct printer printer = {.out = out, .json = options->json};

	format_period(printer.hold, sizeof(printer.hold), options->for_us);
	format_period(printer.values[WINDOW], sizeof(printer.values[0]), options->window_us);
	SET(&printer, JOB, "%s", options->job);
	if (options->json)
		fputs("{\"groups\":[{\"name\":\"hooklag\",\"rules\":[", out);
	else
		fprintf(out,
			"# Written by hooklag rules, from a baseline of %llu callbacks.\n"
			"groups:\n  - name: hooklag\n    rules:",
			(unsigned long long)baseline->callbacks);

	SET(&printer, METRIC, "segment_duration_seconds");
	SET(&printer, KIND, "segment");
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		print_threshold(&printer, "HooklagSegmentSlow", segment_names[i],
				&baseline->segment[i], &duration_buckets, HOST_DEFAULT_US);
	SET(&printer, METRIC, "lag_seconds");
	SET(&printer, KIND, "lag");
	for (size_t i = 0; i < LAG_COUNT; i++)
		print_threshold(
			&printer, "HooklagLagHigh", lag_names[i], &baseline->lag[i], &lag_buckets,
			i == LAG_APP || i == LAG_HANDLE ? HOST_DEFAULT_US : SENDER_DEFAULT_US);
	for (size_t i = 0; i < ARRAY_SIZE(fixed_rules); i++)
		print_rule(&printer, &fixed_rules[i], NULL);
	if (options->json)
		fputs("]}]}\n", out);
}
