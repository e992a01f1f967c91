#include "store/write/writer.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/memory.h"
#include "base/time.h"
#include "base/utf8.h"
#include "record/sorter.h"
#include "store/write/loader.h"

#define COMMIT_EVERY_US (SECOND_US / 2)
#define EARLY_COMMIT_BYTES (BATCH_SIZE / 8)
/* The two batches share BATCH_SIZE, but so much can always gather while a backlog is stored. */
#define ROOM_MIN_BYTES (BATCH_SIZE / 4)
#define FLUSH_US (3 * SECOND_US)

struct store_writer {
	struct loader loader;
	pthread_t thread;
	bool started, owns_keeper;
	atomic_int_least64_t lost_others;

	pthread_mutex_t lock; /* guards this group */
	pthread_cond_t work, flushed;
	struct load filling;
	size_t storing_bytes;
	int64_t overflowed_at; /* when evidence last found the queue full */
	uint64_t flushes_asked, flushes_done;
	bool closing;
	struct store_health health;
};

/* False once the deadline has passed. */
static bool wait_until(struct store_writer *writer, pthread_cond_t *condition, int64_t mono_us)
{
	struct timespec deadline = {mono_us / SECOND_US, mono_us % SECOND_US * 1000};

	return !pthread_cond_clockwait(condition, &writer->lock, CLOCK_MONOTONIC, &deadline);
}

static void begin_load(struct load *load, struct batch *batch)
{
	*load = (struct load){.batch = batch, .from_at = time_now_us(CLOCK_REALTIME)};
}

static void swap_loads(struct store_writer *writer)
{
	struct batch *spare = writer->loader.storing.batch;
	struct load *load = &writer->loader.storing;

	*load = writer->filling;
	writer->storing_bytes = load->batch->used;
	begin_load(&writer->filling, spare);
	load->to_at = writer->filling.from_at;
	writer->loader.pending = true;
}

static void note_health(struct store_writer *writer)
{
	writer->health = (struct store_health){
		.is_failing = writer->loader.failing,
		.fault_mono_us = writer->loader.output.fault_mono_us,
		.is_read_only = writer->loader.output.is_read_only,
		.has_no_keeper = keeper_is_dead(writer->loader.output.keeper),
	};
}

static bool has_urgent_work(const struct store_writer *writer)
{
	return writer->closing || writer->flushes_asked > writer->flushes_done ||
	       (!writer->loader.pending && writer->filling.batch->used >= EARLY_COMMIT_BYTES);
}

static void *run(void *context)
{
	struct store_writer *writer = context;
	int64_t due_mono_us = 0;

	pthread_mutex_lock(&writer->lock);
	for (bool done = false; !done;) {
		while (!has_urgent_work(writer) && wait_until(writer, &writer->work, due_mono_us))
			;

		uint64_t asked = writer->flushes_asked;
		bool closing = writer->closing, fresh = !writer->loader.pending;
		bool last_chance = closing || asked > writer->flushes_done;

		if (fresh)
			swap_loads(writer);
		writer->loader.is_last = closing && fresh;
		pthread_mutex_unlock(&writer->lock);
		due_mono_us = time_now_us(CLOCK_MONOTONIC) + COMMIT_EVERY_US;
		loader_store(&writer->loader, last_chance);
		if (!writer->loader.pending)
			batch_clear(writer->loader.storing.batch);
		pthread_mutex_lock(&writer->lock);
		writer->storing_bytes = writer->loader.storing.batch->used;
		note_health(writer);
		if (fresh) {
			writer->flushes_done = asked;
			pthread_cond_broadcast(&writer->flushed);
			done = closing;
		}
	}
	pthread_mutex_unlock(&writer->lock);
	return NULL;
}

struct store_writer *store_writer_open_kept(const struct store_writer_options *options,
					    struct keeper *keeper)
{
	struct store_writer *writer = memory_checked(malloc(sizeof(*writer)));
	struct batch *first = memory_checked(malloc(sizeof(*first)));
	struct batch *second = memory_checked(malloc(sizeof(*second)));

	*writer = (struct store_writer){.loader.retain_us = options->retain_us,
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.work = PTHREAD_COND_INITIALIZER,
					.flushed = PTHREAD_COND_INITIALIZER,
					.loader.output = {.path = options->path,
							  .keeper = keeper,
							  .complain = options->complain},
					.loader.storing.batch = second};
	first->used = second->used = 0;
	begin_load(&writer->filling, first);
	utf8_copy(writer->loader.host, sizeof(writer->loader.host), options->host,
		  strlen(options->host));
	if (output_open(&writer->loader.output)) {
		note_health(writer);
		return writer;
	}
	options->complain("%s", writer->loader.output.problem);
	store_writer_close(writer);
	return NULL;
}

struct store_writer *store_writer_open(const struct store_writer_options *options)
{
	struct keeper *keeper = keeper_start(options->path, &(struct claim){0}, options->complain);
	struct store_writer *writer = keeper ? store_writer_open_kept(options, keeper) : NULL;

	if (writer)
		writer->owns_keeper = true;
	else
		keeper_stop(keeper);
	return writer;
}

bool store_writer_start(struct store_writer *writer)
{
	sigset_t all, before;

	writer->filling.from_at = time_now_us(CLOCK_REALTIME);
	/* Signals belong to the caller's thread; and SIGXFSZ, blocked, becomes a failed write. */
	sigfillset(&all);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int error = pthread_create(&writer->thread, NULL, run, writer);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		writer->loader.output.complain(
			"cannot start the thread that writes %s: %s; check the "
			"limit on processes",
			writer->loader.output.path, strerror(error));
	writer->started = !error;
	return writer->started;
}

void store_writer_add(struct store_writer *writer, const struct record *record)
{
	struct load *load = &writer->filling;

	pthread_mutex_lock(&writer->lock);

	bool was_small = load->batch->used < EARLY_COMMIT_BYTES;
	size_t room = MAX(BATCH_SIZE - writer->storing_bytes, ROOM_MIN_BYTES);

	if (batch_add(load->batch, record, sorter_is_other_traffic(record) ? room / 4 * 3 : room)) {
		load->count++;
		if (was_small && load->batch->used >= EARLY_COMMIT_BYTES)
			pthread_cond_signal(&writer->work);
	} else if (sorter_is_no_evidence(record)) {
		load->overflowed = true;
		writer->lost_others++;
	} else {
		writer->overflowed_at = time_now_us(CLOCK_REALTIME);
		load->overflowed = true;
		loader_count_lost(&writer->loader, record);
	}
	pthread_mutex_unlock(&writer->lock);
}

void store_writer_cover(struct store_writer *writer, int64_t from_at, int64_t to_at)
{
	pthread_mutex_lock(&writer->lock);
	coverage_claim(&writer->filling.claims,
		       from_at > writer->overflowed_at ? from_at : writer->overflowed_at, to_at);
	pthread_mutex_unlock(&writer->lock);
}

int64_t store_writer_take_lost(struct store_writer *writer)
{
	return atomic_exchange(&writer->loader.lost, 0);
}

int64_t store_writer_take_lost_others(struct store_writer *writer)
{
	return atomic_exchange(&writer->lost_others, 0);
}

struct store_health store_writer_health(struct store_writer *writer)
{
	pthread_mutex_lock(&writer->lock);

	struct store_health health = writer->health;

	pthread_mutex_unlock(&writer->lock);
	return health;
}

void store_writer_flush(struct store_writer *writer)
{
	int64_t deadline_mono_us = time_now_us(CLOCK_MONOTONIC) + FLUSH_US;

	pthread_mutex_lock(&writer->lock);
	writer->flushes_asked++;
	pthread_cond_signal(&writer->work);
	while (writer->started && writer->flushes_done < writer->flushes_asked &&
	       wait_until(writer, &writer->flushed, deadline_mono_us))
		;
	pthread_mutex_unlock(&writer->lock);
}

void store_writer_close(struct store_writer *writer)
{
	if (!writer)
		return;
	if (writer->started) {
		pthread_mutex_lock(&writer->lock);
		writer->closing = true;
		pthread_cond_signal(&writer->work);
		pthread_mutex_unlock(&writer->lock);
		pthread_join(writer->thread, NULL);
	}
	output_close(&writer->loader.output);
	if (writer->owns_keeper)
		keeper_stop(writer->loader.output.keeper);
	free(writer->filling.batch);
	free(writer->loader.storing.batch);
	free(writer);
}
