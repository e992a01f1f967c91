/* Writes records to a database from a thread of its own, so that tracing never waits for it. */
#pragma once

#include "base/complaint.h"
#include "record/record.h"
#include "store/write/health.h"
#include "store/write/keeper.h"

struct store_writer_options {
	const char *path;
	const char *host;
	int64_t retain_us; /* 0 keeps everything */
	/* Also called from the thread: of faults, of failing writes, and when those resume. */
	complaint *complain;
};

struct store_writer;

/*
 * Opens or creates the file, by way of a keeper that must outlive the writer. Call it in the
 * process that will write: SQLite's locks do not cross a fork. NULL after a complaint.
 */
struct store_writer *store_writer_open_kept(const struct store_writer_options *options,
					    struct keeper *keeper);

/* The same with a keeper of its own, which claims no port. Call it before starting any thread. */
struct store_writer *store_writer_open(const struct store_writer_options *options);

/*
 * Starts the thread. Besides what threads and malloc need, it uses pread64, pwrite64, fcntl, fstat,
 * fstatfs, newfstatat, ftruncate, fallocate, fsync, fdatasync, mmap, munmap, getpid, geteuid,
 * clock_nanosleep, sendto and recvmsg. SQLite may also try openat and fchmod, and takes an error
 * for an answer. False after a complaint.
 */
bool store_writer_start(struct store_writer *writer);

/* Copies the record into a bounded queue, or counts it as lost. It never waits for the disk. */
void store_writer_add(struct store_writer *writer, const struct record *record);

/*
 * Every record of this period has been added. The file's coverage gains it, less any part whose
 * records could not be stored. A call with the same `from_at` extends the period.
 */
void store_writer_cover(struct store_writer *writer, int64_t from_at, int64_t to_at);

/*
 * Records lost since the last call. Report them in a `loss` record with where = "database". The
 * second function alone counts those that are no evidence and found no room in the queue. They
 * leave no gap in the coverage.
 */
int64_t store_writer_take_lost(struct store_writer *writer);
int64_t store_writer_take_lost_others(struct store_writer *writer);

struct store_health store_writer_health(struct store_writer *writer);

/* Waits, 3 s at most, until the queue is stored or counted as lost. Call it before the summary. */
void store_writer_flush(struct store_writer *writer);

/* Stores what is queued. Takes NULL. */
void store_writer_close(struct store_writer *writer);
