#include "collector/outlet.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/time.h"

#define BATCH_SIZE (128 * 1024)
/* Of each buffer, only so much stays in memory after a backlog. */
#define KEPT_SIZE (320 * 1024)
/* The size of a pipe. A longer write would hide a slow reader's progress until it returned. */
#define WRITE_MAX (64 * 1024)

struct outlet {
	int fd;
	size_t capacity;
	pthread_t thread;
	_Atomic uint64_t written;
	_Atomic int error;

	pthread_mutex_t lock;
	pthread_cond_t has_work, is_idle;
	/* The thread swaps the two, and writes `draining` without the lock. */
	char *filling, *draining;
	size_t filled, in_flight;
	bool closing;
};

static int write_all(struct outlet *outlet, const char *text, size_t length)
{
	while (length) {
		size_t size = MIN(length, WRITE_MAX);
		/* A write ends at a newline, so that stderr cannot split a line of stdout. */
		const char *line_end = memrchr(text, '\n', size);
		ssize_t done = write(outlet->fd, text, line_end ? line_end + 1 - text : (long)size);

		if (done < 0 && errno == EAGAIN) {
			poll(&(struct pollfd){.fd = outlet->fd, .events = POLLOUT}, 1, -1);
		} else if (done < 0 && errno != EINTR) {
			return errno;
		} else if (done > 0) {
			text += done;
			length -= done;
			outlet->written += done;
		}
	}
	return 0;
}

static void *run(void *context)
{
	struct outlet *outlet = context;

	pthread_mutex_lock(&outlet->lock);
	while (!outlet->closing && !outlet->error) {
		if (!outlet->filled) {
			pthread_cond_broadcast(&outlet->is_idle);
			pthread_cond_wait(&outlet->has_work, &outlet->lock);
			continue;
		}

		char *text = outlet->filling;
		size_t length = outlet->filled;

		outlet->filling = outlet->draining;
		outlet->draining = text;
		outlet->in_flight = length;
		outlet->filled = 0;
		pthread_mutex_unlock(&outlet->lock);

		int error = write_all(outlet, text, length);

		if (length > KEPT_SIZE)
			memory_give_back(text + KEPT_SIZE, length - KEPT_SIZE);
		pthread_mutex_lock(&outlet->lock);
		outlet->error = error;
		outlet->in_flight = 0;
	}
	pthread_cond_broadcast(&outlet->is_idle);
	pthread_mutex_unlock(&outlet->lock);
	return NULL;
}

static void release(struct outlet *outlet)
{
	free(outlet->filling);
	free(outlet->draining);
	free(outlet);
}

struct outlet *outlet_open(int fd, size_t capacity)
{
	struct outlet *outlet = malloc(sizeof(*outlet));

	if (!outlet)
		return NULL;
	*outlet = (struct outlet){.fd = fd,
				  .capacity = capacity,
				  .lock = PTHREAD_MUTEX_INITIALIZER,
				  .has_work = PTHREAD_COND_INITIALIZER,
				  .is_idle = PTHREAD_COND_INITIALIZER,
				  .filling = malloc(capacity),
				  .draining = malloc(capacity)};

	int error = outlet->filling && outlet->draining
			    ? pthread_create(&outlet->thread, NULL, run, outlet)
			    : ENOMEM;

	if (!error)
		return outlet;
	release(outlet);
	errno = error;
	return NULL;
}

void outlet_close(struct outlet *outlet)
{
	if (!outlet)
		return;
	pthread_mutex_lock(&outlet->lock);

	bool held = outlet->in_flight;

	outlet->closing = true;
	pthread_cond_signal(&outlet->has_work);
	pthread_mutex_unlock(&outlet->lock);
	if (held)
		return;
	pthread_join(outlet->thread, NULL);
	release(outlet);
}

bool outlet_add(struct outlet *outlet, const char *text, size_t length)
{
	pthread_mutex_lock(&outlet->lock);

	size_t before = outlet->filled;
	bool fits = !outlet->error && length <= outlet->capacity - before - outlet->in_flight;

	if (fits) {
		memcpy(outlet->filling + before, text, length);
		outlet->filled += length;
	}
	pthread_mutex_unlock(&outlet->lock);
	if (fits && before < BATCH_SIZE && before + length >= BATCH_SIZE)
		pthread_cond_signal(&outlet->has_work);
	return fits;
}

bool outlet_is_crowded(struct outlet *outlet)
{
	pthread_mutex_lock(&outlet->lock);

	size_t used = outlet->filled + outlet->in_flight;

	pthread_mutex_unlock(&outlet->lock);
	return used > outlet->capacity / 4 * 3;
}

void outlet_flush(struct outlet *outlet)
{
	pthread_mutex_lock(&outlet->lock);

	bool has_work = outlet->filled;

	pthread_mutex_unlock(&outlet->lock);
	if (has_work)
		pthread_cond_signal(&outlet->has_work);
}

static bool is_done(const struct outlet *outlet)
{
	return outlet->error || (!outlet->filled && !outlet->in_flight);
}

bool outlet_wait(struct outlet *outlet, int timeout_ms)
{
	int64_t until_mono_us = time_now_us(CLOCK_MONOTONIC) + timeout_ms * MS_US;
	struct timespec deadline = {until_mono_us / SECOND_US, until_mono_us % SECOND_US * 1000};

	outlet_flush(outlet);
	pthread_mutex_lock(&outlet->lock);
	while (!is_done(outlet) &&
	       !pthread_cond_clockwait(&outlet->is_idle, &outlet->lock, CLOCK_MONOTONIC, &deadline))
		;

	bool done = is_done(outlet);

	pthread_mutex_unlock(&outlet->lock);
	return done;
}

uint64_t outlet_written(struct outlet *outlet)
{
	return outlet->written;
}

int outlet_error(struct outlet *outlet)
{
	return outlet->error;
}
