/* How much of a callback is read. docs/providers.md says what happens past each limit. */
#pragma once

/* This much of a body is searched for fields. */
#define PROVIDER_BODY_MAX (64 * 1024)
/* This much of an answer is searched, where the provider's rule reads it. */
#define PROVIDER_ANSWER_MAX 4096
/* JSON or XML is read up to the first thing that is nested deeper. */
#define PROVIDER_NESTING_MAX 256
/* For all unfinished bodies together. Past it, the oldest is searched as it is, and freed. */
#define PROVIDER_BUFFERED_MAX (2 * 1024 * 1024)
