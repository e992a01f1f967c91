/* Counts each record into a fleet. It runs for every traced callback; only a new host allocates. */
#pragma once

#include "diagnose/events.h"
#include "diagnose/fleet.h"
#include "record/awaited.h"

struct intake {
	struct fleet fleet;
	struct events *events;
	struct awaited *awaited;
	/* The symptoms that catalogue_measure finds, so that no callback pays for the others. */
	enum symptom measured[SYMPTOM_COUNT];
	size_t measured_count;
};

void intake_init(struct intake *intake);
void intake_clear(struct intake *intake);

void intake_add(struct intake *intake, const struct record *record);
