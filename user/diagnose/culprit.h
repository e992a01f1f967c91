/* Which of a callback's hops a symptom is the doing of. The first is the server on the port. */
#pragma once

#include "diagnose/catalogue.h"

unsigned culprit_of(const struct callback *callback, enum symptom symptom);

/* Whether that hop is a try that failed. A proxy in between only passes a failure on. */
bool culprit_has_failed(const struct callback *callback, unsigned index);

/* The proxy that called that hop. */
unsigned culprit_caller(const struct callback *callback, unsigned index);

/* Whether a host counts this symptom where the proxy is, though it is the upstream's doing. */
bool culprit_is_a_try(enum symptom symptom);
