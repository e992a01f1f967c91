/* Follows the connections of proxies to the processes behind them. */
#pragma once

#include "discover/walk.h"

/* Adds the workers of the processes found so far, and whatever lies behind their proxies. */
void behind_add(struct walk *walk);

/* For a survey that has read configurations: whether they name every upstream. */
bool behind_is_known(const struct survey *survey);
