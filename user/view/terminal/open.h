/* Plain words for a callback that is still open: where it is, and what it waits on. */
#pragma once

#include "record/holdups.h"
#include "record/open.h"

/* "in the handler", "queued for the app". They go beside the stage's name, from segment_names. */
#define OPEN_STAGE_WIDTH 24
const char *open_stage_words(enum segment stage);

/* What a callback waits on now, or else what has taken most of its time in its present stage. */
struct open_wait {
	const char *verb; /* "waiting for", "behind", "paused by"; NULL where nothing is known */
	char name[HOLDUP_TEXT_SIZE]; /* of a peer, a child or a path; it may hold a sender's text */
	const char *caveat;	     /* " (inferred)" or the like, or "" */
};

/* Returns whether anything is known. */
bool open_find_wait(const struct open_callback *open, struct open_wait *wait);

/*
 * "waiting for PostgreSQL (postgres) at 10.0.0.7:5432 (inferred)", safe for a terminal. The name is
 * cut so that it all fits `width`, and the caveat is never cut. With nothing known, it says so in
 * the handler, and is "" in a stage whose words say enough. Returns `out`.
 */
#define OPEN_WAIT_SIZE 640
char *open_describe_wait(const struct open_callback *open, int width, char out[OPEN_WAIT_SIZE]);
