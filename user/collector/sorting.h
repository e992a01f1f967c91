/* Sorts a running trace's requests into callbacks and the rest, by what it has seen so far. */
#pragma once

#include "record/sorter.h"

#define SORTING_UNDECIDED_MAX 32

/* All zeroes is the start of a trace. */
struct sorting {
	struct sorter sorter;
	/* The latest refused requests, which a callback on their path may yet show to be some too.
	 */
	struct record undecided[SORTING_UNDECIDED_MAX];
	size_t undecided_count, oldest;
};

/* Sets `is_callback`. Returns true if that taught it a new path. */
bool sorting_sort(struct sorting *sorting, struct record *request);

/* Takes out an earlier request that is now known to be a callback. False if there is none. */
bool sorting_take_reconsidered(struct sorting *sorting, struct record *request);
