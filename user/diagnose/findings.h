/* Gathers each cause's symptoms over all hosts into a finding, and ranks the findings. */
#pragma once

#include "diagnose/host_clock.h"
#include "diagnose/replicas.h"
#include "diagnose/verdict.h"

void findings_conclude(const struct fleet *hosts, const struct replicas *replicas,
		       struct verdict *verdict);

/* Returns how many the host's clock has. A doubt that is no finding goes to `to_warn`, if given. */
size_t findings_of_clock(const struct fleet *fleet, const struct host *host,
			 struct finding found[HOST_CLOCK_FINDINGS_MAX], struct verdict *to_warn);
