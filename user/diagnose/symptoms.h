/* Finds the symptoms that one callback shows by itself. */
#pragma once

#include "diagnose/limits.h"

struct symptoms {
	struct timed_symptom {
		enum symptom symptom;
		int64_t us;
		bool is_longest; /* of the slow segments; whoever gave up, gave up on this one */
	} timed[SYMPTOM_COUNT];
	size_t count;
	bool is_slow;	      /* a segment is past its limit */
	enum symptom failure; /* SYMPTOM_NONE where it did not fail, or a slow segment is why */
};

void symptoms_find(const struct callback *callback, const struct limits *limits,
		   struct symptoms *symptoms);
