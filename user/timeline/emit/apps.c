#include "timeline/emit/apps.h"

#include "base/memory.h"
#include "timeline/model/weight.h"

#define APPS_MAX 1024

struct apps *apps_new(const struct model *model)
{
	struct apps *apps = memory_checked(calloc(1, sizeof(*apps)));

	apps->model = model;
	return apps;
}

size_t apps_weight(const struct apps *apps)
{
	return sizeof(*apps) + HASH_COUNT(apps->by_tgid) * weight_of_hashed(sizeof(struct app));
}

static void forget(struct apps *apps, struct app *app)
{
	HASH_DEL(apps->by_tgid, app);
	free(app);
}

void apps_free(struct apps *apps)
{
	while (apps->by_tgid)
		forget(apps, apps->by_tgid); /* NOLINT(clang-analyzer-unix.Malloc): uthash */
	free(apps);
}

static struct app *find(const struct apps *apps, uint64_t tgid)
{
	struct app *app;

	HASH_FIND(hh, apps->by_tgid, &tgid, sizeof(tgid), app);
	return app;
}

const struct app *apps_find(const struct apps *apps, uint64_t tgid)
{
	return find(apps, tgid);
}

/* A process that has exited goes first. */
static void make_room(struct apps *apps)
{
	struct app *app = apps->by_tgid;

	while (app && !app->exited_mono_ns)
		app = app->hh.next;
	forget(apps, app ? app : apps->by_tgid);
}

static struct app *find_or_add(struct apps *apps, uint64_t tgid)
{
	struct app *app = find(apps, tgid);

	if (app)
		return app;
	if (HASH_COUNT(apps->by_tgid) == APPS_MAX)
		make_room(apps);
	app = memory_checked(calloc(1, sizeof(*app)));
	app->tgid = tgid;
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads uthash */
	HASH_ADD(hh, apps->by_tgid, tgid, sizeof(tgid), app);
	return app;
}

static void take_seen(struct app *app, const struct app_seen_event *event)
{
	app->freezer = event->freezer;
	app->parent_tgid = event->parent_tgid;
	app->has_served = event->has_served;
	app->has_children = event->has_children;
	app->exited_mono_ns = 0;
	app->listener_count = 0;
}

/* Returns listener_count if it has no such listener. */
static unsigned find_listener(const struct app *app, uint64_t realm, uint32_t port)
{
	unsigned i = 0;

	while (i < app->listener_count &&
	       (app->listeners[i].realm != realm || app->listeners[i].port != port))
		i++;
	return i;
}

static void take_listener(struct app *app, const struct app_listens_event *event)
{
	unsigned i = find_listener(app, event->realm, event->port);

	if (i == APP_LISTENERS_MAX)
		return;
	if (i == app->listener_count)
		app->listeners[app->listener_count++] =
			(struct app_listener){.realm = event->realm, .port = event->port};
	app->listeners[i].own_descriptors++;
	app->listeners[i].descriptors = event->descriptors;
}

struct stretch apps_open_stop(const struct apps *apps, const struct app *app)
{
	/* Its end may be among the events that were lost since. */
	if (!app->stop || app->stopped_mono_ns + DOUBT_NS < apps->model->doubt_until_mono_ns)
		return (struct stretch){0};
	return (struct stretch){app->stopped_mono_ns, NEVER, app->tgid,
				app->stop >= STOP_FREEZER_V1 ? PAUSE_FREEZER : PAUSE_SIGNAL};
}

/* Ends its stop, or begins one. */
static void set_stop(struct apps *apps, struct app *app, enum stop stop, uint64_t mono_ns)
{
	struct stretch open = apps_open_stop(apps, app);

	if (open.kind && stop)
		return;
	open.to_mono_ns = mono_ns;
	if (open.kind)
		history_add(&apps->pauses, open);
	app->stop = stop;
	app->stopped_mono_ns = mono_ns;
}

/* The v1 freezer takes some sleeping threads as they lie, so only their cgroup's others show it. */
static void take_stop(struct apps *apps, struct app *app, const struct app_stall_event *event)
{
	enum stop stop = event->app.news == APP_STOPS ? event->stop : STOP_NONE;
	uint64_t mono_ns = event->app.head.mono_ns;

	set_stop(apps, app, stop, mono_ns);
	if (event->stop != STOP_FREEZER_V1)
		return;
	for (struct app *other = apps->by_tgid; other; other = other->hh.next)
		if (other->freezer == app->freezer && !other->exited_mono_ns &&
		    (stop || other->stop == STOP_FREEZER_V1))
			set_stop(apps, other, stop, mono_ns);
}

static void take_stall(struct apps *apps, struct app *app, const struct app_stall_event *event)
{
	struct stretch stretch = {event->from_mono_ns, event->to_mono_ns, app->tgid, PAUSE_RUNTIME};

	app->has_event_loop = event->has_event_loop;
	if (event->app.news == APP_WAS_AT_SAFEPOINT)
		history_add(&apps->pauses, stretch);
	else if (event->app.news == APP_WAS_THROTTLED)
		history_add(&apps->throttles, stretch);
	else if (event->app.news == APP_STOPS || event->app.news == APP_RESUMES)
		take_stop(apps, app, event);
}

void apps_take(struct apps *apps, const struct app_event *event, size_t size)
{
	struct app *app = find_or_add(apps, event->tgid);

	if (event->news == APP_SEEN) {
		if (size >= sizeof(struct app_seen_event))
			take_seen(app, (const struct app_seen_event *)event);
	} else if (event->news == APP_LISTENS) {
		if (size >= sizeof(struct app_listens_event))
			take_listener(app, (const struct app_listens_event *)event);
	} else if (event->news == APP_EXITS) {
		set_stop(apps, app, STOP_NONE, event->head.mono_ns);
		app->exited_mono_ns = event->head.mono_ns;
	} else if (size >= sizeof(struct app_stall_event)) {
		take_stall(apps, app, (const struct app_stall_event *)event);
	}
}

/* A master holds its workers' listener, and never accepts. */
static bool is_master(const struct pool *holders, const struct app *app)
{
	for (size_t i = 0; !app->has_served && i < holders->count; i++)
		if (holders->members[i]->parent_tgid == app->tgid)
			return true;
	return false;
}

void apps_find_pool(const struct apps *apps, const struct conn *conn, uint64_t mono_ns,
		    struct pool *pool)
{
	uint32_t port = conn->server.is_unix ? 0 : conn->server.port;
	uint64_t known = 0, descriptors = NEVER;
	bool has_served = false, has_parent = false;
	struct pool holders;

	holders.count = pool->count = 0;
	for (const struct app *app = apps->by_tgid; app; app = app->hh.next) {
		unsigned i = find_listener(app, conn->realm, port);

		if (i == app->listener_count || or_never(app->exited_mono_ns) < mono_ns)
			continue;
		if (holders.count == POOL_MAX)
			return;
		holders.members[holders.count++] = app;
		known += app->listeners[i].own_descriptors;
		descriptors = earlier(descriptors, app->listeners[i].descriptors);
		has_served |= app->has_served;
		has_parent |= app->has_children;
	}
	/* With none seen at work, every descriptor must be accounted for, except a master's. */
	if (!has_served && known + !has_parent < descriptors)
		return;
	for (size_t i = 0; i < holders.count; i++)
		if (!is_master(&holders, holders.members[i]))
			pool->members[pool->count++] = holders.members[i];
}
