#include "record/served.h"

#include "record/container.h"

const struct container *served_by(const struct callback *callback)
{
	return callback->hop_count > 1 ? &callback->hops[callback->hop_count - 1].container
				       : &callback->container;
}

bool served_through(const struct callback *callback, const char *pattern)
{
	for (unsigned i = 0; i < callback->hop_count; i++)
		if (container_matches(&callback->hops[i].container, pattern))
			return true;
	return container_matches(&callback->container, pattern);
}
