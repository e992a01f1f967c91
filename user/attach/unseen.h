/* Foresees that a port's traffic cannot be read, so that `trace` can say so at its start. */
#pragma once

#include "discover/surveyed.h"

/*
 * Gives the reason and the process's name, or UNSEEN_NULL. It searches a process's files only if
 * that process holds a TLS port.
 */
enum unseen_reason unseen_foresee(const struct survey *survey, char process_name[16]);
