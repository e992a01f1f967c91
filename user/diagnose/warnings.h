/* What a reader should know beside the findings: what was missed, and what fell short of one. */
#pragma once

#include "diagnose/fleet.h"
#include "diagnose/verdict.h"

/* `reported` holds each symptom that is part of a finding. */
void warnings_add(const struct fleet *fleet, const struct set *reported, struct verdict *verdict);
