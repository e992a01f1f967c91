#include "diagnose/host.h"

#include <sys/param.h>

#include "base/array.h"

int64_t host_population(const struct host *host, enum symptom symptom)
{
	enum population population = catalogue_symptoms[symptom].population;
	int64_t count = host->symptoms[symptom].count;

	if (population == POPULATION_CONNECTIONS)
		return host->all.count + count;
	if (population == POPULATION_EVENTS)
		return host->events > count ? host->events : count;
	return host->all.count;
}

int64_t host_lost(const struct host *host)
{
	return MAX(host->lost, host->lost_by_summary);
}

int64_t host_unseen(const struct host *host)
{
	int64_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(host->unseen); i++)
		count += host->unseen[i];
	return MAX(count, host->unseen_by_summary);
}
