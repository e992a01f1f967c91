/* Tells from their names which containers are replicas of one app. */
#pragma once

#include <stddef.h>

#include "record/record.h"

struct workload {
	uint32_t app;	   /* the same for replicas of one app */
	uint32_t revision; /* the same for those of one version; 0 where the name shows none */
	/* Of the pod's name, or else the container's: how much of it its revision's names share. */
	uint8_t revision_length;
	uint8_t deployment_length; /* and how much is its Deployment's name; 0 if it shows none */
	bool is_nameless;	   /* its name says nothing, and all such pass for one app */
};

struct workload workload_of(const struct container *container);
bool workload_is_only_an_id(const struct container *container);

/* The name that differs from one replica to the next. */
static inline const char *workload_name(const struct container *container)
{
	return *container->pod ? container->pod : container->name;
}
