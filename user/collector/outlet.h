/* A descriptor behind a bounded buffer and a thread, so that its reader can never stall a trace. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct outlet;

/* Starts the thread, with the caller's signal mask. NULL with errno on failure. */
struct outlet *outlet_open(int fd, size_t capacity);

/* A thread that is blocked in a write is not waited for: it ends with the process. Takes NULL. */
void outlet_close(struct outlet *outlet);

/* Takes all of `text`, or returns false and takes none. Any thread may call it. */
bool outlet_add(struct outlet *outlet, const char *text, size_t length);

/* Whether more than three quarters of the buffer are in use. */
bool outlet_is_crowded(struct outlet *outlet);

/* Wakes the thread. Without this, text waits until a large batch has gathered. */
void outlet_flush(struct outlet *outlet);

/* Flushes, and waits at most this long. True once all is written, or a write has failed. */
bool outlet_wait(struct outlet *outlet, int timeout_ms);

/* Bytes written so far. */
uint64_t outlet_written(struct outlet *outlet);

/* The errno of the write that failed, after which nothing is taken; or 0. */
int outlet_error(struct outlet *outlet);
