#include "base/progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/time.h"

#define QUIET_MS 1000
#define REDRAW_MS 200

void progress_begin(struct progress *progress, const char *label)
{
	*progress =
		(struct progress){.label = label,
				  .on_terminal = isatty(STDERR_FILENO),
				  .due_mono_ms = time_now_us(CLOCK_MONOTONIC) / MS_US + QUIET_MS};
}

void progress_update(struct progress *progress, double fraction)
{
	if (!progress->on_terminal || time_now_us(CLOCK_MONOTONIC) / MS_US < progress->due_mono_ms)
		return;
	fprintf(stderr, "\rhooklag: %s %3d%%", progress->label,
		fraction >= 1  ? 100
		: fraction > 0 ? (int)(fraction * 100)
			       : 0);
	progress->shown = true;
	progress->due_mono_ms = time_now_us(CLOCK_MONOTONIC) / MS_US + REDRAW_MS;
}

void progress_clear(struct progress *progress)
{
	if (progress->shown)
		fputs("\r\033[K", stderr);
	progress->shown = false;
}
