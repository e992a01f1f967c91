/* The apps' processes: where each listens, and when it was paused or throttled. */
#pragma once

#include "bpf/app_events.h"
#include "timeline/model/history.h"
#include "timeline/model/model.h"

#define APP_LISTENERS_MAX 4
#define POOL_MAX 256

struct app {
	uint64_t tgid, parent_tgid;
	uint64_t freezer;
	bool has_served, has_children, has_event_loop;
	uint64_t exited_mono_ns;
	/* Of a stop that has not ended. */
	uint64_t stopped_mono_ns;
	enum stop stop;

	struct app_listener {
		uint64_t realm;
		uint32_t port;
		uint32_t own_descriptors, descriptors;
	} listeners[APP_LISTENERS_MAX];
	unsigned listener_count;

	UT_hash_handle hh;
};

struct apps {
	const struct model *model;
	struct app *by_tgid;	  /* least recently described first */
	struct history pauses;	  /* the kind is an enum pause */
	struct history throttles; /* of any thread */
};

struct pool {
	const struct app *members[POOL_MAX];
	size_t count;
};

struct apps *apps_new(const struct model *model);
void apps_free(struct apps *apps);
size_t apps_weight(const struct apps *apps);
void apps_take(struct apps *apps, const struct app_event *event, size_t size);

/* NULL if it is not known. */
const struct app *apps_find(const struct apps *apps, uint64_t tgid);

/* The stop that the process is in now. Its kind is PAUSE_NULL if there is none. */
struct stretch apps_open_stop(const struct apps *apps, const struct app *app);

/*
 * The processes that could have accepted this connection at some time since `mono_ns`. It is left
 * empty unless they are all known.
 */
void apps_find_pool(const struct apps *apps, const struct conn *conn, uint64_t mono_ns,
		    struct pool *pool);
