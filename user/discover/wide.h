/* The first step of a survey whose target has `any_netns`: the admitted listeners, anywhere. */
#pragma once

#include "discover/walk.h"

/* Returns 0, even if there is none; or -errno, with the walk's error. */
int wide_add(struct walk *walk);
