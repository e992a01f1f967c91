/*
 * The latest word on each channel of a running trace, with which every new window starts. So a
 * channel that has a callback only every few minutes is still judged, by its last ones.
 */
#pragma once

#include "diagnose/intake.h"

/* As many as make a finding on a channel. */
#define CARRIED_MAX 2

/* All zeroes has none. */
struct carried {
	struct carried_channel {
		/* Its last callbacks, if each had a symptom; else one of the last that had none. */
		struct record *records[CARRIED_MAX];
		size_t count;
		bool has_symptom;
		int64_t taken_mono_us, until_mono_us;
	} channels[CHANNELS_MAX];
};

void carried_clear(struct carried *carried);

/* Takes the callback that the trace, which has run for `elapsed_us`, has just judged. */
void carried_take(struct carried *carried, const struct intake *trace, const struct record *record,
		  int64_t elapsed_us, int64_t now_mono_us);

/* Adds those that are recent enough. Returns the earliest of `at` and their arrivals. */
int64_t carried_add_to(const struct carried *carried, struct intake *follower, int64_t at,
		       int64_t now_mono_us);
