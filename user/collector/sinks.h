/* The sinks of one trace. Each function makes sink.h's call of that name on all of them. */
#pragma once

#include "collector/sink.h"

struct sinks;

/* Opens the sinks that the settings ask for. It sets `scope`. NULL after a complaint. */
struct sinks *sinks_open(struct sink_setup *setup);
/* False after a complaint. */
bool sinks_start(struct sinks *sinks);
void sinks_begin(struct sinks *sinks);

/* Starts a record that the collector makes by itself: record_init, with this trace's host. */
void sinks_init_record(const struct sinks *sinks, struct record *record, enum record_type type);
void sinks_add(struct sinks *sinks, const struct record *record);
void sinks_tick(struct sinks *sinks);
/* What tells which of the requests that are still open are judged. */
struct open_judge sinks_judge(const struct sinks *sinks);
/* Weighs and shows. */
void sinks_show_present(struct sinks *sinks, const struct open_callbacks *open);
void sinks_look(struct sinks *sinks, int64_t servers, int64_t looked_mono_us);

/* The clock records and the summary that follow state this period, too. */
void sinks_cover(struct sinks *sinks, int64_t from_at, int64_t to_at);
/* Repeats the last clock record, if the period has grown by over `gain_us` since one stated it. */
void sinks_state_coverage(struct sinks *sinks, int64_t gain_us);

/* Adds a `loss` record for each sink that has lost records since the last call. */
void sinks_report_losses(struct sinks *sinks);

/* Whether a loss has been reported, or a likely callback left out, since the last call. */
bool sinks_take_gap(struct sinks *sinks);

/* Whether any sink is still of use without stdout. */
bool sinks_outlast_stdout(const struct sinks *sinks);

/* Flushes, reports the last losses, concludes and finishes. Add no record afterwards. */
void sinks_finish(struct sinks *sinks, int64_t started_at, int64_t elapsed_us,
		  int64_t unbound_probes);
/* Call it before freeing the event base and closing the console. Takes NULL. */
void sinks_close(struct sinks *sinks);
