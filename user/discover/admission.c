#include "discover/admission.h"

#include "discover/container.h"
#include "record/container.h"

bool admission_allows(const struct target *target, pid_t pid)
{
	struct container container;

	if (!target->container_count)
		return true;
	container_of(pid, &container);
	for (size_t i = 0; i < target->container_count; i++)
		if (container_matches(&container, target->containers[i]))
			return true;
	return false;
}

bool admission_allows_port(const struct target *target, pid_t pid, uint16_t port)
{
	for (size_t i = 0; i < target->port_count; i++)
		if (target->ports[i] == port)
			return admission_allows(target, pid);
	return false;
}

bool admission_is_narrow(const struct target *target)
{
	return target->container_count;
}
