#include "attach/servers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "attach/probes.h"
#include "attach/run_here.h"
#include "base/array.h"
#include "base/time.h"
#include "bpf/listener_events.h"
#include "discover/admission.h"
#include "discover/published.h"
#include "discover/roles.h"
#include "discover/walk.h"
#include "hooklag.skel.h"

/* A container's name, or the relay that leads to it, may appear this long after it listens. */
#define APPEAL_NS (30 * 1000000000ULL)
/* A relay listens before its container has started. */
#define RELAY_SETTLES_NS 3000000000ULL
#define BATCH 256

struct sighting {
	struct listener_key key;
	struct listener listener;
	bool is_new; /* or newly admitted */
};

struct look {
	struct servers *servers;
	struct sighting *sightings;
	size_t count;
	struct walk walk; /* its processes are read only if a holder must be found */
	bool has_missed;  /* some server that is traced now was not for a while */
};

static int compare_sightings(const void *left, const void *right)
{
	const struct listener *a = &((const struct sighting *)left)->listener;
	const struct listener *b = &((const struct sighting *)right)->listener;

	if (a->netns_inode != b->netns_inode)
		return a->netns_inode < b->netns_inode ? -1 : 1;
	if (a->since_mono_ns != b->since_mono_ns)
		return a->since_mono_ns < b->since_mono_ns ? -1 : 1;
	return (a->sk > b->sk) - (a->sk < b->sk);
}

/* Key by key, a walk would start again whenever an entry was deleted under it. */
static uint32_t read_batch(const struct bpf_map *map, uint32_t *place, void *keys, void *values)
{
	uint32_t count = BATCH;

	if (bpf_map_lookup_batch(bpf_map__fd(map), place, place, keys, values, &count, NULL) &&
	    errno != ENOENT)
		return 0;
	return count;
}

static void review_servers(const struct hooklag_bpf *bpf)
{
	struct server values[BATCH];
	uint32_t ids[BATCH], place = 0;

	for (uint32_t count; (count = read_batch(bpf->maps.servers, &place, ids, values));)
		for (uint32_t i = 0; i < count; i++)
			RUN_HERE(bpf->progs.server_reviewed, ids[i]);
}

static void read_listeners(struct look *look)
{
	const struct servers *servers = look->servers;
	struct listener_key keys[BATCH];
	struct listener values[BATCH];
	uint32_t place = 0, count;

	while ((count = read_batch(servers->bpf->maps.listeners, &place, keys, values))) {
		for (uint32_t i = 0; i < count; i++) {
			struct sighting *added = ARRAY_PUSH(look->sightings, look->count);

			*added = (struct sighting){.key = keys[i], .listener = values[i]};
			added->is_new = !servers->known_count ||
					!bsearch(added, servers->known, servers->known_count,
						 sizeof(*added), compare_sightings);
		}
	}
	if (look->count)
		qsort(look->sightings, look->count, sizeof(*look->sightings), compare_sightings);
}

static bool is_alive(pid_t pid)
{
	return pid && process_read(pid, &(struct process){0});
}

/* A daemon's first process listens, forks and exits. */
static pid_t find_holder(struct look *look, const struct listener *listener)
{
	if (!look->walk.table.count)
		process_table_read(&look->walk.table);

	const struct process *holder =
		walk_holder_of(&look->walk, listener->inode, listener->netns_inode);

	return holder ? holder->pid : 0;
}

/* Replaces a holder that has gone. */
static bool admits(struct look *look, struct listener *listener)
{
	const struct target *target = look->servers->target;
	pid_t pid = (pid_t)listener->pid;
	bool is_admitted = pid && admission_allows_port(target, pid, listener->port);

	if (pid && !is_alive(pid)) {
		listener->pid = pid = find_holder(look, listener);
		is_admitted = pid && admission_allows_port(target, pid, listener->port);
	}
	return pid ? is_admitted : !admission_is_narrow(target);
}

/* The requests that it passed to a traced server are taken for its own, and have no records. */
static bool has_passed_on(const struct hooklag_bpf *bpf, uint32_t id)
{
	struct server server;

	return !bpf_map_lookup_elem(bpf_map__fd(bpf->maps.servers), &id, &server) &&
	       server.has_passed_on;
}

static void judge(struct look *look, struct sighting *sighting)
{
	const struct hooklag_bpf *bpf = look->servers->bpf;
	struct listener *listener = &sighting->listener;
	bool is_appeal = listener->admission == ADMISSION_REFUSED;

	if (listener->admission == ADMISSION_GRANTED ||
	    (is_appeal && listener->since_mono_ns + APPEAL_NS < look->servers->looked_mono_ns))
		return;

	bool is_admitted = admits(look, listener);

	listener->admission = is_admitted ? ADMISSION_GRANTED : ADMISSION_REFUSED;
	RUN_HERE(bpf->progs.listener_judged, sighting->key.server, sighting->key.slot,
		 listener->since_mono_ns, listener->pid, listener->admission);
	sighting->is_new |= is_admitted;
	look->has_missed |=
		is_appeal ? is_admitted : !is_admitted && has_passed_on(bpf, sighting->key.server);
}

static void note_homes(const struct look *look)
{
	struct homes *homes = &look->servers->homes;

	for (size_t i = 0; i < look->count; i++) {
		const struct listener *listener = &look->sightings[i].listener;

		homes_keep(homes, listener->netns_inode,
			   look->sightings[i].is_new ? (pid_t)listener->pid : 0);
	}
	homes_publish(homes);
}

/* Without patterns, nothing would tell the next server from any other program of its name. */
static void expect_namesakes(const struct servers *servers, const char *process_name)
{
	struct server_name name = {0};

	memcpy(name.text, process_name, strnlen(process_name, sizeof(name.text) - 1));
	if (servers->target->container_count)
		bpf_map_update_elem(bpf_map__fd(servers->bpf->maps.server_names), &name,
				    &(uint8_t){0}, BPF_ANY);
}

/* The notice of its listen may have been lost, or have named a process that has gone. */
static void probe_admitted(const struct look *look)
{
	struct survey_process holder = {.is_edge = true};
	struct process process;

	for (size_t i = 0; i < look->count; i++) {
		const struct listener *listener = &look->sightings[i].listener;
		pid_t pid = (pid_t)listener->pid;

		if (!look->sightings[i].is_new || listener->admission != ADMISSION_GRANTED ||
		    pid == holder.pid || !process_read(pid, &process))
			continue;
		holder.pid = pid;
		memcpy(holder.name, process.name, sizeof(holder.name));
		roles_find(look->servers->target, &holder);
		probes_follow(look->servers->probes, &holder);
		expect_namesakes(look->servers, process.name);
	}
}

/* When the port's oldest traced listener began, or UINT64_MAX if it has none. */
static uint64_t listened_since(const struct look *look, uint16_t port)
{
	uint64_t since_mono_ns = UINT64_MAX;

	for (size_t i = 0; i < look->count; i++) {
		const struct listener *listener = &look->sightings[i].listener;

		if (listener->port == port && listener->admission == ADMISSION_GRANTED &&
		    listener->since_mono_ns < since_mono_ns)
			since_mono_ns = listener->since_mono_ns;
	}
	return since_mono_ns;
}

/* A server needs only one of the ports, so a port counts from when it first has a listener. */
static void judge_port(const struct look *look, size_t index, struct presence_news *news)
{
	struct servers *servers = look->servers;
	uint16_t port = servers->target->ports[index];
	uint64_t since_mono_ns = listened_since(look, port);
	uint64_t closed_mono_ns = servers->bpf->bss->listener_closed_mono_ns[index];
	bool listens = since_mono_ns != UINT64_MAX;

	/* Whichever listener was closed last had been there since the last look, or before. */
	if (servers->has_listened[index])
		news->is_unbroken &= servers->was_listening[index] &&
				     (since_mono_ns <= servers->looked_mono_ns ||
				      since_mono_ns <= closed_mono_ns);
	if (servers->has_listened[index] && !listens)
		news->silent_port = port;
	servers->has_listened[index] |= listens;
	servers->was_listening[index] = listens;
}

static uint32_t count_namespaces(const struct look *look)
{
	uint32_t count = 0, last_inode = 0;

	for (size_t i = 0; i < look->count; i++) {
		const struct listener *listener = &look->sightings[i].listener;

		if (listener->admission != ADMISSION_GRANTED)
			continue;
		count += listener->netns_inode != last_inode;
		last_inode = listener->netns_inode;
	}
	return count;
}

static void warn_of_relays(const struct look *look, uint64_t now_mono_ns)
{
	for (size_t i = 0; i < look->count; i++) {
		const struct listener *listener = &look->sightings[i].listener;
		uint64_t due_mono_ns = listener->since_mono_ns + RELAY_SETTLES_NS;

		if (listener->admission == ADMISSION_REFUSED &&
		    due_mono_ns > look->servers->looked_mono_ns && due_mono_ns <= now_mono_ns)
			published_warn_if_missed(look->servers->target, (pid_t)listener->pid,
						 listener->port);
	}
}

struct presence_news servers_look(struct servers *servers)
{
	struct look look = {.servers = servers, .walk.target = servers->target};
	uint64_t began_mono_ns = time_now_ns(CLOCK_MONOTONIC);

	review_servers(servers->bpf);
	read_listeners(&look);
	for (size_t i = 0; i < look.count; i++)
		judge(&look, &look.sightings[i]);
	walk_end(&look.walk);
	probe_admitted(&look);
	note_homes(&look);
	warn_of_relays(&look, began_mono_ns);

	struct presence_news news = {.server_count = count_namespaces(&look)};

	news.is_unbroken = news.server_count && !look.has_missed;
	for (size_t i = 0; i < servers->target->port_count; i++)
		judge_port(&look, i, &news);
	if (!news.server_count && !news.silent_port)
		news.silent_port = servers->target->ports[0];
	free(servers->known);
	servers->known = look.sightings;
	servers->known_count = look.count;
	servers->looked_mono_ns = began_mono_ns;
	return news;
}

void servers_start(struct servers *servers, const struct hooklag_bpf *bpf, struct probes *probes,
		   const struct target *target)
{
	*servers = (struct servers){.bpf = bpf,
				    .probes = probes,
				    .target = target,
				    .homes.map_fd = bpf_map__fd(bpf->maps.addresses)};
}
