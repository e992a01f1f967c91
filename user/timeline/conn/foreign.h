/*
 * Times a proxy's upstream connection, and its end on this host, where their bytes cannot be read.
 * Only the direction, the time and the length of each read and write are known.
 */
#pragma once

#include "timeline/conn/feed.h"

/* Each turn of the proxy's writes, with the reads that follow it, may be a try. */
void foreign_take_upstream(const struct feed *feed, uint32_t length);

/* The server's reads and writes belong to the try that is open at the other end. */
void foreign_take_inner(const struct feed *feed, uint32_t length);
