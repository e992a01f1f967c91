/* The commands that look into one container, for the engine that its record points to. */
#pragma once

#include "diagnose/signs.h"
#include "diagnose/verdict.h"
#include "diagnose/workload.h"

/* These append to `next`. A name is given only if a shell would take it as one plain word. */

/* For a finding's cause. `was_replaced` if a later container has had the same name. */
void container_advice_look(char next[DIAGNOSIS_TEXT_SIZE], const struct container *container,
			   enum cause cause, const int64_t signs[SIGN_COUNT], bool was_replaced);
void container_advice_replace(char next[DIAGNOSIS_TEXT_SIZE], const struct container *container);
void container_advice_roll_back(char next[DIAGNOSIS_TEXT_SIZE], const struct container *container);
/* For the node that it runs on. */
void container_advice_cordon(char next[DIAGNOSIS_TEXT_SIZE], const struct container *container);
