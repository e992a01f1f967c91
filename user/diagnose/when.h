/* When a finding's callbacks came: a few periods, which stray cases at other times do not widen. */
#pragma once

#include "diagnose/host.h"
#include "diagnose/verdict.h"

struct when;

/* For a finding that has its first_at and last_at. */
struct when *when_begin(const struct finding *finding);
/* Takes one of its symptoms, in a set of a host's tallies. */
void when_add(struct when *when, const struct host *host, uint32_t tallies, enum symptom symptom);
/* Frees them. Where no few periods hold most of the trouble, the finding keeps its whole time. */
void when_end(struct when *when, struct finding *finding);
