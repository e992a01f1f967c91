/* What became of one attempt to deliver an event. */
#pragma once

#include "record/record.h"

/* When the request ended; its arrival where that is all that is known. */
int64_t attempt_ended_at(const struct callback *callback);

/* When the sender got the answer that it needs, or NUMBER_NULL. */
int64_t attempt_acked_at(const struct callback *callback);

/* When a probe saw the order become visible, or else its handling end; or NUMBER_NULL. */
int64_t attempt_applied_at(const struct callback *callback);

/* "refused by the proxy with 403". It holds none of the sender's text. Returns `out`. */
#define ATTEMPT_RESULT_SIZE 64
char *attempt_result(char out[ATTEMPT_RESULT_SIZE], const struct callback *callback);
#define ATTEMPT_RESULT(callback) attempt_result((char[ATTEMPT_RESULT_SIZE]){0}, (callback))
