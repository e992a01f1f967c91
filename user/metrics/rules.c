#include "metrics/rules.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/time.h"
#include "metrics/exposition.h"
#include "record/names.h"

#define HOST_DEFAULT_US (250 * MS_US)
/* For lags that start on the sender's clock, which often counts whole seconds. */
#define SENDER_DEFAULT_US (5 * SECOND_US)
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

static const char *const variable_names[] = {"@WINDOW@", "@JOB@",   "@METRIC@", "@KIND@",
					     "@NAME@",	 "@LIMIT@", "@BUCKET@", "@SHOWN_LIMIT@"};
ARRAY_COVERS(variable_names, VARIABLE_COUNT);

struct visitor {
	rules_visitor *visit;
	void *context;
	char hold[32];
	char values[VARIABLE_COUNT][RECORD_HOST_SIZE];
};

/* Series that have a provider are judged for each by itself. */
#define GROWTH(series)                                                                             \
	"sum by (job, instance, host, provider) (increase(hooklag_" series "[@WINDOW@]))"
#define P95(series)                                                                                 \
	"histogram_quantile(0.95, sum by (job, instance, host, provider, le) (rate(hooklag_" series \
	"[@WINDOW@])))"
/* Three callbacks at least, so that one straggler on a quiet host wakes nobody. */
#define ENOUGH " > 2.5"
#define SHARE_OF_CALLBACKS(series)                                                                 \
	GROWTH(series) "\n/ " GROWTH("callbacks_total") " > 0.05\nand " GROWTH(series) ENOUGH
#define BY_STAGE(query) "max by (job, instance, host, stage) (" query ")"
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
	"The @NAME@ @KIND@{{ with $labels.provider }} of {{ . }}{{ end }}" ON_HOST " is " DURATION " at p95, over @SHOWN_LIMIT@",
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
	{"HooklagCallbacksHanging", "critical",
	 BY_STAGE("hooklag_stage_age_seconds") " > 5\n"
	 /*
	  * Where senders give up and retry, a scrape may find none open, so failures are counted
	  * too. Both sides have the same labels, so that `for` runs on from one to the other.
	  */
	 "or " BY_STAGE("increase(hooklag_slow_failures_total[@WINDOW@])") " > 1.5\n"
	 /* A busy host always has a few. */
	 "unless on (job, instance, host) " GROWTH("slow_failures_total") "\n"
	 "/ " GROWTH("callbacks_total") " < 0.01",
	 "Callbacks" ON_HOST " are hanging in the {{ $labels.stage }} stage",
	 "Run hooklag top there to see what they wait on, or hooklag diagnose on its database."},
	{"HooklagEdgeRejections", "critical", SHARE_OF_CALLBACKS("edge_rejections_total"),
	 "The proxy" ON_HOST " refuses " SHARE " of callbacks",
	 "Check its allow-list, rate limit, WAF and upstreams."},
	{"HooklagNotAcknowledged", "critical", SHARE_OF_CALLBACKS("unacknowledged_callbacks_total"),
	 SHARE " of callbacks" ON_HOST " are not acknowledged, and will be sent again", DIAGNOSE},
	{"HooklagProviderNotAcknowledged", "critical",
	 GROWTH("provider_unacknowledged_callbacks_total") "\n/ " GROWTH("provider_callbacks_total") " > 0.05\n"
	 "and " GROWTH("provider_unacknowledged_callbacks_total") ENOUGH "\n"
	 /* Where the whole host is past the share, HooklagNotAcknowledged says so. */
	 "unless on (job, instance, host) " GROWTH("unacknowledged_callbacks_total") "\n"
	 "/ " GROWTH("callbacks_total") " > 0.05",
	 SHARE " of callbacks from {{ $labels.provider }}" ON_HOST " are not acknowledged", DIAGNOSE},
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
	 "Run systemctl status hooklag there, or look at its pod. Its callbacks are not being recorded."},
	{"HooklagNoServer", "critical",
	 /* Pods move between nodes, so a node without one is no fault while another has one. */
	 "hooklag_traced_servers{netns=\"one\"} == 0\n"
	 "or sum by (job) (hooklag_traced_servers{netns=\"any\"}) == 0",
	 "No traced server listens on {{ or $labels.host \"any host\" }}",
	 "The receiver is down, or was replaced by one that hooklag does not trace. Run hooklag doctor there."},
	{"HooklagLosingEvents", "warning",
	 "increase(hooklag_lost_events_total[@WINDOW@]) > 0",
	 "hooklag" ON_HOST " is losing events ({{ $labels.where }})",
	 "Check that host's disk space and load. Its figures are incomplete."},
	{"HooklagDatabaseFailing", "critical",
	 "avg_over_time(hooklag_database_failing[@WINDOW@]) > 0.25",
	 "hooklag" ON_HOST " cannot write its database",
	 "Its log says why: a full disk, a lock, or another file at the path. Callbacks are not being stored."},
	{"HooklagDatabaseFault", "warning", "hooklag_database_fault_age_seconds < 3600",
	 "The database" ON_HOST " was deleted, cut short, restored or damaged " DURATION " ago",
	 "hooklag's log says which, and where a damaged file was set aside. Earlier records may be gone."},
	{"HooklagCannotSee", "warning",
	 "increase(hooklag_unseen_connections_total{reason=~\"tls_unreadable|io_uring|spliced|32_bit|multiplexed\"}[@WINDOW@]) > 0",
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

#define SET(visitor, variable, ...)                                                                \
	snprintf((visitor)->values[variable], sizeof((visitor)->values[0]), __VA_ARGS__)

static char *expand(const struct visitor *visitor, const char *text, char out[TEXT_SIZE])
{
	size_t length = 0;

	while (*text && length < TEXT_SIZE - sizeof(visitor->values[0])) {
		size_t i = 0;

		while (i < VARIABLE_COUNT &&
		       strncmp(text, variable_names[i], strlen(variable_names[i])) != 0)
			i++;
		if (i == VARIABLE_COUNT) {
			out[length++] = *text++;
			continue;
		}
		length += snprintf(out + length, TEXT_SIZE - length, "%s", visitor->values[i]);
		text += strlen(variable_names[i]);
	}
	out[length] = '\0';
	return out;
}

/* `basis` is NULL for a fixed rule. */
static void visit_rule(const struct visitor *visitor, const struct rule *rule, const char *basis)
{
	char expr[TEXT_SIZE], summary[TEXT_SIZE], description[TEXT_SIZE];
	const struct rules_alert alert = {
		.name = rule->alert,
		.expr = expand(visitor, rule->expr, expr),
		.hold = visitor->hold,
		.severity = rule->severity,
		.summary = expand(visitor, rule->summary, summary),
		.description = expand(visitor, rule->next, description),
		.label = basis ? visitor->values[KIND] : NULL,
		.label_value = basis ? visitor->values[NAME] : NULL,
		.threshold = basis,
	};

	visitor->visit(visitor->context, &alert);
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

static void visit_threshold(struct visitor *visitor, const char *alert, const char *name,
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
	SET(visitor, NAME, "%s", name);
	SET(visitor, LIMIT, "%g", limit_us / 1e6);
	/* Prometheus 3 stores le="1" as le="1.0". */
	SET(visitor, BUCKET, "%g%s", limit_us / 1e6, limit_us % SECOND_US ? "" : "([.]0)?");
	SET(visitor, SHOWN_LIMIT, "%s", TEXT_DURATION(limit_us));
	visit_rule(visitor, &rule, basis);
}

static void format_period(char *out, size_t size, int64_t period_us)
{
	long long seconds = (period_us + SECOND_US - 1) / SECOND_US;

	if (seconds && seconds % 60 == 0)
		snprintf(out, size, "%lldm", seconds / 60);
	else
		snprintf(out, size, "%llds", seconds);
}

void rules_visit(const struct rules_baseline *baseline, const struct rules_options *options,
		 rules_visitor *visit, void *context)
{
	struct visitor visitor = {.visit = visit, .context = context};

	format_period(visitor.hold, sizeof(visitor.hold), options->for_us);
	format_period(visitor.values[WINDOW], sizeof(visitor.values[0]), options->window_us);
	SET(&visitor, JOB, "%s", options->job);

	SET(&visitor, METRIC, "segment_duration_seconds");
	SET(&visitor, KIND, "segment");
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		visit_threshold(&visitor, "HooklagSegmentSlow", segment_names[i],
				&baseline->segment[i], &duration_buckets, HOST_DEFAULT_US);
	SET(&visitor, METRIC, "lag_seconds");
	SET(&visitor, KIND, "lag");
	for (size_t i = 0; i < LAG_COUNT; i++)
		visit_threshold(
			&visitor, "HooklagLagHigh", lag_names[i], &baseline->lag[i], &lag_buckets,
			i == LAG_APP || i == LAG_HANDLE ? HOST_DEFAULT_US : SENDER_DEFAULT_US);
	for (size_t i = 0; i < ARRAY_SIZE(fixed_rules); i++)
		visit_rule(&visitor, &fixed_rules[i], NULL);
}
