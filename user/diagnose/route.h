/* A route is one provider's callbacks to one path. Each is judged by itself. */
#pragma once

#include <stddef.h>

#include "diagnose/subjects.h"

/* Half of them may be for one path each. The rest take what then comes, by provider. */
#define ROUTES_MAX 31

enum route_kind {
	ROUTE_PATH,
	ROUTE_ANY_PATH, /* the provider's other paths */
	ROUTE_ANY,	/* all other callbacks */
	ROUTE_UNRECOGNISED,
	ROUTE_UNREAD /* requests that nothing read, which may or may not be callbacks */
};

struct route {
	enum route_kind kind;
	char provider[RECORD_NAME_SIZE];
	char path[SUBJECT_SIZE]; /* with a * for each part that looks like an id */
};

struct routes {
	struct route list[ROUTES_MAX];
	size_t count;
};

/* The place of the callback's route, which is added if it is new. */
size_t routes_place(struct routes *routes, const struct callback *callback);

/* The place of the same route, or `routes->count`. */
size_t routes_find(const struct routes *routes, const struct route *route);

/* "alipay on /notify". Returns `out`. */
char *route_name(const struct route *route, char out[SUBJECT_SIZE]);
