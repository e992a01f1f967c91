/* Foresees that a port's traffic cannot be read, so that `trace` can say so at its start. */
#pragma once

#include "discover/surveyed.h"

/*
 * Gives the reason, the process and its container; or all zeroes. It searches a process's files
 * only if that process holds a TLS port.
 */
struct unseen unseen_foresee(const struct survey *survey);
