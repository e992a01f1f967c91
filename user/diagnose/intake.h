/* Counts each record into a fleet. It runs for every traced request, and seldom allocates. */
#pragma once

#include "diagnose/events.h"
#include "diagnose/replicas.h"
#include "record/awaited.h"

struct intake {
	struct fleet fleet;
	struct replicas replicas;
	struct events *events;
	struct awaited *awaited; /* the context of each is its channel's tally */
};

void intake_init(struct intake *intake, enum scope scope);
/* The room for replicas grows with it. Call it before the first record. */
void intake_set_attempts_max(struct intake *intake, size_t attempts_max);
void intake_clear(struct intake *intake);

void intake_add(struct intake *intake, const struct record *record);
