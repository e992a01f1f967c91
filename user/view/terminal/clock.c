#include "view/terminal/clock.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "record/names.h"
#include "view/terminal/notices.h"

#define HOST_WIDTH 24

static const char *const advice[] = {
	[CLOCK_STATE_DRIFTED] = "The clock is wrong, and so is every lag measured from a sender's "
				"time.\nRepair its time daemon: chronyc tracking, or timedatectl "
				"timesync-status.",
	[CLOCK_STATE_UNSYNCED] = "No time daemon tells the kernel that the clock is in step.\n"
				 "Start one. If chrony is running, add rtcsync to chrony.conf.",
	[CLOCK_STATE_STALE] = "No time daemon has updated the kernel for over an hour.\n"
			      "Check that it runs and reaches its servers.",
	[CLOCK_STATE_OK] = "The clock agrees with the reference.",
	[CLOCK_STATE_UNVERIFIED] = "The kernel reports no fault, which does not show that the time "
				   "is right.",
};
ARRAY_COVERS(advice, CLOCK_STATE_COUNT);

static const char *state_colour(const struct palette *palette, enum clock_state state)
{
	if (state == CLOCK_STATE_DRIFTED)
		return palette->red;
	return state == CLOCK_STATE_OK ? palette->green : palette->yellow;
}

void clocks_print_local(FILE *out, const struct record *record)
{
	const struct palette *palette = text_palette(out);
	const struct clock_record *clock = &record->clock;

	fprintf(out, "Clock of %s: %s%s%s\n", TEXT_SAFE(record->host),
		state_colour(palette, clock->state), clock_state_names[clock->state],
		palette->reset);
	if (clock->offset_us == NUMBER_NULL)
		fputs("  true offset    not measured; that takes an answer from --ntp HOST\n", out);
	else
		fprintf(out, "  true offset    %s, to within %s, against %s\n",
			NOTICE_OFFSET(clock->offset_us), TEXT_DURATION(clock->offset_error_us),
			TEXT_SAFE(clock->offset_source));
	if (clock->synced == TRUTH_NULL)
		fputs("  kernel         unknown: this process may not call adjtimex\n", out);
	else
		fprintf(out,
			"  synchronised   %s\n"
			"  kernel offset  %s (a correction under way; 0 proves nothing)\n"
			"  max error      %s (grows by 0.5ms a second until a daemon resets it)\n"
			"  est. error     %s\n"
			"  frequency      %+.3f ppm\n",
			clock->synced == TRUTH_TRUE ? "yes" : "no",
			TEXT_DURATION(clock->kernel_offset_us), TEXT_DURATION(clock->max_error_us),
			TEXT_DURATION(clock->est_error_us), clock->freq_ppb / 1000.0);
	fprintf(out, "\n%s\n", advice[clock->state]);
}

void clocks_print_hosts(FILE *out, const struct host_clock *hosts, size_t count,
			const struct report_scope *scope)
{
	const struct palette *palette = text_palette(out);

	fprintf(out, "%s%-*s %-10s %12s %-8s %9s %9s %5s %8s %7s%s\n", palette->bold, HOST_WIDTH,
		"HOST", "STATE", "OFFSET", "BY", "LEAST LAG", "CALLBACKS", "STEPS", "LARGEST",
		"ZONE", palette->reset);
	for (const struct host_clock *host = hosts; host < hosts + count; host++)
		fprintf(out, "%s %s%-10s%s %12s %-8s %9s %9" PRId64 " %5" PRId64 " %8s %7s\n",
			TEXT_COLUMN(host->host, HOST_WIDTH), state_colour(palette, host->state),
			host->state ? clock_state_names[host->state] : "-", palette->reset,
			NOTICE_OFFSET(host->offset_us),
			host->offset_source ? host->offset_source : "-",
			TEXT_DURATION(host->min_lag_us), host->callbacks, host->steps,
			TEXT_DURATION(host->largest_step_us), TEXT_DURATION(host->zone_offset_us));
	if (*REPORT_SCOPE_NOTE(scope))
		fprintf(out, "\n%s\n", REPORT_SCOPE_NOTE(scope));
}
