/*
 * What an app's workers are doing, and the requests that they have lately served. A worker is a
 * thread that has read or answered a request; a goroutine is none.
 */
#pragma once

#include "timeline/emit/shares.h"
#include "timeline/model/exchange.h"

#define WORKERS_MAX 1024
/* A look asks this many of the oldest open requests what they wait for. */
#define HOLDERS_SEARCHED_MAX 64
#define JOBS_MAX 256
#define ROUTES_MAX 2048
/* For this long, a thread is taken to work as it was last seen to. */
#define WORKER_MEMORY_NS (60 * SECOND_NS)

/* The packed requests that share one thread, as far as they bear on its others. */
struct absences {
	uint32_t serial, count;
	uint32_t unfired[PROBE_COUNT]; /* how many have had no firing of each probe */
	uint16_t paths[256];	       /* how many have each remainder of `path_hash` */
};

struct worker {
	uint64_t key;
	uint64_t listener; /* of the latest request that it read */
	uint64_t first_mono_ns, exited_mono_ns;
	uint64_t acted_mono_ns;	      /* it last read or answered a request */
	uint64_t polled_mono_ns;      /* its event loop is known to have polled then */
	uint64_t interleaved_mono_ns; /* it last left an open request for something else */
	unsigned open_jobs;	      /* that it read */
	int handovers; /* rises as others answer what it read, and falls as it answers */

	/* Of the requests that it answered and another thread read. */
	uint64_t latest_ready_mono_ns; /* when the latest of them had been read whole */
	uint64_t reordered_mono_ns;    /* it last answered one out of that order */

	struct absences *absences; /* NULL if it has none */
	struct spans rests;
	uint64_t stopped_mono_ns, resumed_mono_ns; /* its latest stop */
	uint64_t counted_mono_ns;
	uint32_t untold; /* what it counted then: the idle workers that have told of no rest */

	/* Within the wait that emit/queue.c is explaining. */
	uint64_t busy_ns, busy_from_mono_ns;

	struct worker *prev, *next;
	UT_hash_handle hh;
};

/* The last stretch of a request, in which its worker read and answered no other. */
struct job {
	uint64_t worker, listener, path_hash;
	uint64_t read_mono_ns, from_mono_ns, to_mono_ns;
	struct path path;
	bool is_solid; /* nothing shows that the worker was free, or at other work, meanwhile */
};

/* What is known of one process's requests for one path. */
struct route {
	uint64_t key;
	uint64_t alone_ns; /* how long the latest one took that waited behind no other */
	/* Kept by emit/blocks.c: those that were near no block, and the ones since that were. */
	uint8_t clean_count, suspect_count;
};

struct workers {
	struct worker *by_key, *by_use; /* least recently seen first */
	struct app_request *serving;	/* oldest first, and without those that are packed */
	size_t serving_count, absences_count;
	uint32_t last_serial;
	struct job finished[JOBS_MAX];
	char finished_paths[JOBS_MAX][RECORD_PATH_SIZE];
	size_t finished_count;
	struct route routes[ROUTES_MAX];
};

struct workers *workers_new(void);
void workers_free(struct workers *workers);
size_t workers_weight(const struct workers *workers);

/* An app has begun, or has finished, with this request. A second leave does nothing. */
void workers_enter(struct workers *workers, struct app_request *app);
void workers_leave(struct workers *workers, struct app_request *app, uint64_t now_mono_ns);

/* For an open request that is about to be packed, and for one that has been unpacked. */
void workers_set_aside(struct workers *workers, struct app_request *app);
void workers_take_back(struct workers *workers, struct app_request *app);
/* NULL if the thread has none. */
const struct absences *workers_absences(const struct workers *workers, uint64_t tgid,
					uint64_t thread);

void workers_take(struct workers *workers, const struct worker_event *event);

static inline uint64_t workers_key(uint64_t tgid, uint64_t thread)
{
	return tgid << 32 | (uint32_t)thread;
}

/* The keys of the threads that read and that answered a request. With no answer, both are one. */
uint64_t workers_reader(const struct app_request *app);
uint64_t workers_answerer(const struct app_request *app);
uint64_t workers_listener(const struct conn *conn);
struct path workers_path(const struct app_request *app);

/* NULL if it is not remembered. */
struct worker *workers_find(const struct workers *workers, uint64_t key);

/* Whether it only reads requests, and passes them to other threads. */
static inline bool worker_hands_over(const struct worker *worker)
{
	return worker->handovers > 0;
}

/* Whether a request can be open on it while it does something else, as on an event loop. */
static inline bool worker_interleaves(const struct worker *worker, uint64_t mono_ns)
{
	return worker->interleaved_mono_ns &&
	       worker->interleaved_mono_ns + WORKER_MEMORY_NS > mono_ns;
}

/* The open requests, newest first: the first if `after` is NULL. NULL when there are no more. */
struct app_request *workers_next_open(const struct workers *workers,
				      const struct app_request *after);

/* The job that ended `back` jobs before the latest, or NULL. Those under 1 ms are not kept. */
const struct job *workers_finished(const struct workers *workers, size_t back);

/* Routes share places, so one that is new starts zeroed and displaces another. */
struct route *workers_route(struct workers *workers, uint64_t worker, uint64_t path_hash);
/* The same, but it displaces none. */
struct route workers_peek_route(const struct workers *workers, uint64_t worker, uint64_t path_hash);
