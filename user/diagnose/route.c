#include "diagnose/route.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"
#include "record/sorter.h"

#define PATH_ROUTES_MAX 16
#define PROVIDER_ROUTES_MAX (ROUTES_MAX - 3) /* leaves one for each kind without a provider */
#define ID_DIGITS_MIN 3

/* A path with an order's or a shop's number in it would otherwise be a new route each time. */
static void generalise(const char *path, char out[SUBJECT_SIZE])
{
	char general[RECORD_PATH_SIZE];
	size_t used = 0, part = 0, digits = 0;

	for (;; path++) {
		bool ends_part = !*path || *path == '/';

		if (ends_part && digits >= ID_DIGITS_MIN) {
			used = part;
			general[used++] = '*';
		}
		if (!*path)
			break;
		general[used++] = *path;
		digits = ends_part ? 0 : digits + !!isdigit((unsigned char)*path);
		part = ends_part ? used : part;
	}
	utf8_copy(out, SUBJECT_SIZE, general, used);
}

/* A callback that was refused before it could be recognised belongs with the others on its path. */
static bool is_same(const struct route *a, const struct route *b)
{
	return a->kind == b->kind && !strcmp(a->path, b->path) &&
	       (!strcmp(a->provider, b->provider) ||
		(a->kind == ROUTE_PATH && (!a->provider[0] || !b->provider[0])));
}

size_t routes_find(const struct routes *routes, const struct route *route)
{
	size_t place = 0;

	while (place < routes->count && !is_same(&routes->list[place], route))
		place++;
	return place;
}

size_t routes_place(struct routes *routes, const struct callback *c)
{
	struct route route = {.kind = ROUTE_PATH};

	if (sorter_was_never_read(c)) {
		route.kind = ROUTE_UNREAD;
	} else if (!sorter_is_recognised(c)) {
		route.kind = ROUTE_UNRECOGNISED;
	} else {
		memcpy(route.provider, c->provider, sizeof(route.provider));
		generalise(c->path, route.path);
	}

	size_t place = routes_find(routes, &route);

	if (place == routes->count && route.kind == ROUTE_PATH && place >= PATH_ROUTES_MAX) {
		route.kind = ROUTE_ANY_PATH;
		route.path[0] = '\0';
		place = routes_find(routes, &route);
	}
	if (place == routes->count && route.kind == ROUTE_ANY_PATH &&
	    place >= PROVIDER_ROUTES_MAX) {
		route = (struct route){.kind = ROUTE_ANY};
		place = routes_find(routes, &route);
	}
	if (place == routes->count || (route.provider[0] && !routes->list[place].provider[0]))
		routes->list[place] = route;
	routes->count += place == routes->count;
	return place;
}

char *route_name(const struct route *route, char out[SUBJECT_SIZE])
{
	static const char *const places[] = {
		[ROUTE_ANY_PATH] = "other paths",
		[ROUTE_ANY] = "other providers",
		[ROUTE_UNRECOGNISED] = "requests that are no callbacks",
		[ROUTE_UNREAD] = "requests that were never read",
	};
	char name[2 * SUBJECT_SIZE];

	snprintf(name, sizeof(name), "%s%s%s", route->provider, route->provider[0] ? " on " : "",
		 route->kind == ROUTE_PATH ? route->path : places[route->kind]);
	utf8_copy(out, SUBJECT_SIZE, name, strlen(name));
	return out;
}
