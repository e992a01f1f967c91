/* Gathers each cause's symptoms over all hosts into a finding, and ranks the findings. */
#pragma once

#include "diagnose/replicas.h"
#include "diagnose/verdict.h"

void findings_conclude(const struct fleet *hosts, const struct replicas *replicas,
		       struct verdict *verdict);
