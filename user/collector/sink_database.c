/* Keeps the records in a SQLite database. */
#include <event2/event.h>
#include <stdlib.h>

#include "base/memory.h"
#include "collector/console.h"
#include "collector/sink.h"
#include "store/write/writer.h"

struct database_sink {
	struct store_writer *writer; /* NULL once the summary is stored */
	struct store_health *health;
	struct event_base *base;
	bool is_restarted; /* something starts the trace again once it ends */
};

static bool is_wanted(const struct collector_settings *settings)
{
	return settings->db;
}

static void *open_database(const struct sink_setup *setup)
{
	struct store_writer *writer = store_writer_open_kept(
		&(struct store_writer_options){
			.path = setup->settings->db,
			.host = setup->settings->host,
			.retain_us = setup->settings->retain_us,
			.complain = console_warn,
		},
		setup->keeper);

	if (!writer)
		return NULL;

	struct database_sink *sink = memory_checked(malloc(sizeof(*sink)));

	*sink = (struct database_sink){writer, setup->health, setup->base,
				       setup->settings->backoff};
	*sink->health = store_writer_health(writer);
	return sink;
}

static bool start(void *state)
{
	struct database_sink *sink = state;

	return store_writer_start(sink->writer);
}

static void add(void *state, const struct record *record)
{
	struct database_sink *sink = state;

	store_writer_add(sink->writer, record);
}

static void cover(void *state, int64_t from_at, int64_t to_at)
{
	struct database_sink *sink = state;

	store_writer_cover(sink->writer, from_at, to_at);
}

/*
 * Under systemd a removed StateDirectory leaves the service no writable path, and only a restart
 * brings it back. A trace that nothing would restart goes on, for the sake of its other sinks.
 */
static void tick(void *state)
{
	struct database_sink *sink = state;

	*sink->health = store_writer_health(sink->writer);
	sink->health->ends_trace =
		sink->health->has_no_keeper || (sink->health->is_read_only && sink->is_restarted);
	if (sink->health->ends_trace)
		event_base_loopbreak(sink->base);
}

static struct sink_loss take_lost(void *state)
{
	struct database_sink *sink = state;

	return (struct sink_loss){store_writer_take_lost(sink->writer),
				  store_writer_take_lost_others(sink->writer)};
}

static void flush(void *state)
{
	struct database_sink *sink = state;

	store_writer_flush(sink->writer);
}

/* The file is closed here, so that it is complete by the time that the summary is printed. */
static void finish(void *state, const struct sink_ending *ending)
{
	struct database_sink *sink = state;

	store_writer_add(sink->writer, &ending->summary);
	store_writer_close(sink->writer);
	sink->writer = NULL;
}

static void close_database(void *state)
{
	struct database_sink *sink = state;

	store_writer_close(sink->writer);
	free(sink);
}

const struct sink sink_database = {
	.is_wanted = is_wanted,
	.open = open_database,
	.start = start,
	.add = add,
	.tick = tick,
	.cover = cover,
	.take_lost = take_lost,
	.flush = flush,
	.finish = finish,
	.close = close_database,
	.loss_where = "database",
	.keeps_records = true,
	.outlasts_stdout = true,
};
