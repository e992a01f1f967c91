#include "clock/reading.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/time.h"

/* The kernel adds 500 µs to maxerror each second, and a daemon resets it with every update. */
#define STALE_MAX_ERROR_US (4096 * 500)

void clock_take_timex(struct clock_record *clock, const struct timex *timex)
{
	clock->synced = timex->status & (STA_UNSYNC | STA_CLOCKERR) ? TRUTH_FALSE : TRUTH_TRUE;
	clock->kernel_offset_us = timex->status & STA_NANO ? timex->offset / 1000 : timex->offset;
	clock->max_error_us = timex->maxerror;
	clock->est_error_us = timex->esterror;
	clock->freq_ppb = timex->freq * 1000 / 65536;
}

void clock_read(struct record *record, const char *host)
{
	struct timex timex = {.modes = 0};

	record_init(record, RECORD_CLOCK);
	snprintf(record->host, sizeof(record->host), "%s", host);
	record->clock.at = time_now_us(CLOCK_REALTIME);
	if (adjtimex(&timex) >= 0)
		clock_take_timex(&record->clock, &timex);
}

enum clock_state clock_judge(const struct clock_record *clock, int64_t max_offset_us)
{
	bool measured = clock->offset_us != NUMBER_NULL;

	if (measured && llabs(clock->offset_us) - clock->offset_error_us > max_offset_us)
		return CLOCK_STATE_DRIFTED;
	if (clock->synced == TRUTH_FALSE)
		return CLOCK_STATE_UNSYNCED;
	if (clock->max_error_us >= STALE_MAX_ERROR_US)
		return CLOCK_STATE_STALE;
	return measured ? CLOCK_STATE_OK : CLOCK_STATE_UNVERIFIED;
}
