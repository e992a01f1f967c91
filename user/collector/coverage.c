#include "collector/coverage.h"

#include "base/time.h"
#include "bpf/events.h"
#include "collector/console.h"

/* A shorter period between two gaps proves nothing, and a flood of them would fill the file. */
#define PERIOD_MIN_US (2 * SECOND_US)
/* Coverage that is further behind is waiting for a request, and not just for the next update. */
#define STALLED_US (2 * SECOND_US)
/* A request was sent before it came, so a period ends this long before one that it lacks. */
#define ON_THE_WAY_US (500 * MS_US)
/* A server that has been away for less, as the trace ends, may have been stopped with it. */
#define ABSENT_US SECOND_US
/* One that is back within this was only restarted, which has no bearing on the verdict. */
#define DEPLOY_US (30 * SECOND_US)

static int64_t us_of(uint64_t mono_ns)
{
	return (int64_t)(mono_ns / 1000);
}

static void begin_period(struct coverage *coverage, int64_t mono_us)
{
	if (mono_us <= coverage->from_mono_us)
		return;
	coverage->from_mono_us = coverage->to_mono_us =
		mono_us > coverage->to_mono_us ? mono_us : coverage->to_mono_us;
	coverage->offset_us = time_now_us(CLOCK_REALTIME) - time_now_us(CLOCK_MONOTONIC);
	coverage->is_told = false;
}

static void tell(struct coverage *coverage)
{
	sinks_cover(coverage->sinks, coverage->from_mono_us + coverage->offset_us,
		    coverage->to_mono_us + coverage->offset_us);
	coverage->is_told = true;
}

static void pass_on_look(struct coverage *coverage)
{
	const struct kernel_shared *shared = drain_shared(coverage->drain);

	sinks_look(coverage->sinks, shared->traced_servers, us_of(shared->looked_mono_ns));
}

void coverage_start(struct coverage *coverage, struct sinks *sinks, struct drain *drain,
		    int64_t started_at)
{
	*coverage = (struct coverage){.sinks = sinks, .drain = drain};
	begin_period(coverage, time_now_us(CLOCK_MONOTONIC));
	coverage->from_mono_us = coverage->to_mono_us = started_at - coverage->offset_us;
	coverage->started_mono_us = coverage->from_mono_us;
	coverage->is_absent =
		drain_shared(drain)->spans_namespaces && !drain_shared(drain)->listened_mono_ns;
	pass_on_look(coverage);
	tell(coverage);
}

void coverage_interrupt(struct coverage *coverage)
{
	begin_period(coverage, time_now_us(CLOCK_MONOTONIC));
}

static void warn_of_absence(const struct kernel_shared *shared, unsigned port)
{
	if (shared->spans_namespaces)
		console_warn("the last traced server has gone: none listens on port %u, so this "
			     "time is not covered; the next one will be traced",
			     port);
	else
		console_warn("the traced server has gone: nothing listens on port %u in its "
			     "network namespace, so this time is not covered; to follow a "
			     "container that is replaced, trace it with --container NAME",
			     port);
}

void coverage_check_presence(struct coverage *coverage)
{
	const struct kernel_shared *shared = drain_shared(coverage->drain);
	unsigned silent_port = shared->silent_port;

	if (coverage->is_absent == (silent_port != 0))
		return;
	coverage->is_absent = silent_port;
	coverage->has_recorded = false;
	if (!silent_port) {
		console_warn("a server is listening %s", coverage->has_warned ? "again" : "now");
	} else if (shared->listened_mono_ns || !shared->spans_namespaces) {
		coverage->has_warned = true;
		warn_of_absence(shared, silent_port);
	}
}

static void record_absence(struct coverage *coverage, int64_t absent_us, bool is_last)
{
	struct record record;

	if (!coverage->is_absent || coverage->has_recorded ||
	    absent_us < (is_last ? ABSENT_US : DEPLOY_US))
		return;
	coverage->has_recorded = true;
	sinks_init_record(coverage->sinks, &record, RECORD_UNSEEN);
	record.unseen.at = time_now_us(CLOCK_REALTIME) - absent_us;
	record.unseen.reason = UNSEEN_NO_LISTENER;
	sinks_add(coverage->sinks, &record);
}

void coverage_update(struct coverage *coverage, bool is_last)
{
	const struct kernel_shared *shared = drain_shared(coverage->drain);
	/* The attacher writes this last, so it is read first. */
	int64_t listened_mono_us =
		us_of(__atomic_load_n(&shared->listened_mono_ns, __ATOMIC_ACQUIRE));
	struct timeline_horizon horizon = drain_horizon(coverage->drain);
	int64_t now_mono_us = time_now_us(CLOCK_MONOTONIC), to_mono_us = us_of(horizon.to_mono_ns);

	coverage_check_presence(coverage);
	record_absence(coverage, now_mono_us - (listened_mono_us ?: coverage->started_mono_us),
		       is_last);
	pass_on_look(coverage);
	sinks_report_losses(coverage->sinks);
	if (sinks_take_gap(coverage->sinks))
		coverage_interrupt(coverage);
	begin_period(coverage, us_of(shared->unlistened_mono_ns));
	begin_period(coverage, us_of(horizon.blind_mono_ns));
	if (horizon.is_held || !is_last)
		to_mono_us -= ON_THE_WAY_US;
	if (to_mono_us > listened_mono_us)
		to_mono_us = listened_mono_us;
	if (to_mono_us > coverage->to_mono_us &&
	    (coverage->is_told || is_last ||
	     to_mono_us - coverage->from_mono_us >= PERIOD_MIN_US)) {
		coverage->to_mono_us = to_mono_us;
		tell(coverage);
	} else if (!is_last &&
		   (!coverage->is_told || now_mono_us - coverage->to_mono_us >= STALLED_US)) {
		sinks_state_coverage(coverage->sinks, PERIOD_MIN_US);
	}
}
