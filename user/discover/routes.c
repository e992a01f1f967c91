#include "discover/routes.h"

#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "discover/dialects.h"
#include "discover/hosts.h"

#define ADDRESSES_MAX 4
#define READINGS_MAX 32

struct following {
	struct walk *walk;
	const struct config *config;
	struct process *proxy;
	bool is_on_path; /* the route is one that the listener's requests can take */
};

static bool serves(const struct config_section *section, uint16_t port)
{
	for (size_t i = 0; i < section->port_count; i++)
		if (!port || !section->ports[i] || section->ports[i] == port)
			return true;
	return !section->port_count;
}

/* Returns whether there was any. */
static bool add_tcp_listeners(struct walk *walk, struct netns *netns,
			      const struct endpoint *endpoint)
{
	bool has_any = false;

	netns_read_connections(netns);
	for (size_t i = 0; i < netns->listener_count; i++) {
		if (endpoint_accepts(&netns->listeners[i].local, endpoint)) {
			walk_add_tcp_listener(walk, netns, &netns->listeners[i], false);
			has_any = true;
		}
	}
	return has_any;
}

static bool has_same_engine(const struct walk *walk, const struct process *proxy,
			    const struct netns *netns)
{
	const struct process *process = process_find(&walk->table, netns->pid);
	uint32_t outer = process ? process_outer_netns(process) : 0;

	return outer == proxy->netns_inode || outer == process_outer_netns(proxy) ||
	       netns->inode == process_outer_netns(proxy);
}

/* The namespace on this host that has the address: the proxy's own first, then its engine's; or
 * NULL. */
static struct netns *home_of(const struct following *following, const struct endpoint *endpoint)
{
	struct walk *walk = following->walk;
	struct netns *first = NULL;

	if (hosts_has_address(following->proxy->pid, &endpoint->address))
		return walk_namespace_of(walk, following->proxy);
	walk_open_namespaces(walk);
	for (size_t i = 0; i < walk->namespace_count; i++) {
		struct netns *netns = walk->namespaces[i];

		if (!hosts_has_address(netns->pid, &endpoint->address))
			continue;
		if (has_same_engine(walk, following->proxy, netns))
			return netns;
		first = first ? first : netns;
	}
	return first;
}

static void find_by_address(const struct following *following, const struct endpoint *endpoints,
			    size_t count, struct survey_hop *hop)
{
	hop->state = HOP_IS_ELSEWHERE;
	endpoint_text(hop->address, &endpoints[0]);
	for (size_t i = 0; i < count && hop->state != HOP_IS_HERE; i++) {
		struct netns *netns = home_of(following, &endpoints[i]);

		if (!netns)
			continue;
		hop->state = add_tcp_listeners(following->walk, netns, &endpoints[i])
				     ? HOP_IS_HERE
				     : HOP_HAS_NO_LISTENER;
		if (hop->state == HOP_IS_HERE)
			endpoint_text(hop->address, &endpoints[i]);
	}
}

/* A socket's file may be shared between containers, under another path in each. */
static void find_by_path(const struct following *following, const char *path,
			 struct survey_hop *hop)
{
	struct walk *walk = following->walk;
	uint64_t file = hosts_socket_file(following->proxy->pid, path);

	hop->state = HOP_HAS_NO_LISTENER;
	if (file)
		walk_open_namespaces(walk);
	for (size_t n = 0; file && n < walk->namespace_count && hop->state != HOP_IS_HERE; n++) {
		struct netns *netns = walk->namespaces[n];

		netns_read_connections(netns);
		for (size_t i = 0; i < netns->unix_count; i++) {
			const struct unix_socket *socket = &netns->unix_sockets[i];

			if (!socket->listens || socket->file != file)
				continue;
			walk_add_unix_listener(walk, netns, socket);
			snprintf(hop->address, sizeof(hop->address), "unix:%.108s", socket->path);
			hop->state = HOP_IS_HERE;
		}
	}
}

static void note_for_others(struct walk *walk, const struct endpoint *endpoint, const char *path)
{
	struct other_upstream *other = ARRAY_PUSH(walk->others, walk->other_count);

	if (endpoint)
		other->endpoint = *endpoint;
	snprintf(other->path, sizeof(other->path), "%.107s", path);
}

static void follow_address(const struct following *following, const struct config_route *route,
			   struct survey_hop hop)
{
	struct endpoint endpoints[ADDRESSES_MAX];
	bool is_path = route->target[0] == '/';
	size_t count = is_path ? 0
			       : hosts_resolve(following->proxy->pid, route->target,
					       route->default_port, endpoints, ADDRESSES_MAX);

	if (!following->is_on_path) {
		for (size_t i = 0; i < count; i++)
			note_for_others(following->walk, &endpoints[i], "");
		if (is_path)
			note_for_others(following->walk, NULL, route->target);
		return;
	}
	if (following->walk->survey->hop_count == WALK_HOPS_MAX)
		return;
	memcpy(hop.place, route->place, sizeof(hop.place));
	if (is_path)
		find_by_path(following, route->target, &hop);
	else if (count)
		find_by_address(following, endpoints, count, &hop);
	walk_add_hop(following->walk, &hop);
}

static void follow_route(const struct following *following, const struct config_route *route)
{
	const struct config *config = following->config;
	bool passes_bytes = config->sections[route->section].passes_bytes;
	struct survey_hop hop = {.protocol = passes_bytes ? UPSTREAM_BYTES : route->protocol};
	bool is_pool = false;

	memcpy(hop.proxy, following->proxy->name, sizeof(hop.proxy));
	for (size_t i = 0; *route->target && i < config->section_count; i++)
		is_pool |= !strcasecmp(config->sections[i].name, route->target);
	if (!is_pool)
		follow_address(following, route, hop);
	for (size_t i = 0; is_pool && i < config->route_count; i++) {
		const struct config_route *member = &config->routes[i];
		const struct config_section *pool = &config->sections[member->section];
		struct survey_hop own = hop;

		if (strcasecmp(pool->name, route->target) != 0)
			continue;
		/* HAProxy reads the requests if its backend does, whatever its frontend's mode. */
		if (pool->passes_bytes)
			own.protocol = UPSTREAM_BYTES;
		else if (member->protocol)
			own.protocol = member->protocol;
		follow_address(following, member, own);
	}
}

static struct survey_process *surveyed(const struct survey *survey, pid_t pid)
{
	for (size_t i = 0; i < survey->process_count; i++)
		if (survey->processes[i].pid == pid)
			return &survey->processes[i];
	return NULL;
}

/* A worker's command line may not name the configuration, and its master's does. */
static const struct process *master_of(const struct walk *walk, const struct process *process)
{
	const struct process *parent = process_find(&walk->table, process->parent);

	return parent && !strcmp(parent->name, process->name) ? parent : process;
}

void routes_follow(struct walk *walk, size_t listener)
{
	struct survey *survey = walk->survey;
	struct survey_process *holder = surveyed(survey, survey->listeners[listener].pid);
	uint16_t port = survey->listeners[listener].endpoint.port;

	if (!holder || (holder->role != ROLE_PROXY && !holder->is_either))
		return;

	struct process *proxy = process_find(&walk->table, holder->pid);
	struct config config;
	enum proxy_use use = PROXY_PASSES_NONE;

	config_read(&config,
		    walk_namespace_of(walk, proxy)->config_readings++ < READINGS_MAX
			    ? dialect_of(proxy->name)
			    : NULL,
		    master_of(walk, proxy)->pid);
	for (size_t i = 0; i < config.route_count; i++) {
		const struct config_route *route = &config.routes[i];
		const struct config_section *section = &config.sections[route->section];
		struct following following = {walk, &config, proxy, serves(section, port)};

		if (section->is_pool)
			continue;
		follow_route(&following, route);
		if (following.is_on_path && use != PROXY_PASSES_SCRIPTS)
			use = route->takes_all_scripts ? PROXY_PASSES_SCRIPTS : PROXY_PASSES_SOME;
	}
	/* The list of processes has grown, and may have moved. */
	holder = surveyed(survey, proxy->pid);
	use = config.is_whole ? use : PROXY_UNREAD;
	holder->use = use > holder->use ? use : holder->use;
	if (!config.is_whole || !config.dialect->buffers_bodies || config.streams_bodies)
		survey->bodies = BODIES_STREAMED;
	else if (!survey->bodies)
		survey->bodies = BODIES_WHOLE;
	config_free(&config);
}

bool routes_lead_only_others_to(const struct walk *walk, const struct endpoint *endpoint,
				const char *path)
{
	for (size_t i = 0; i < walk->other_count; i++) {
		const struct other_upstream *other = &walk->others[i];

		if (endpoint ? other->endpoint.port == endpoint->port &&
				       IN6_ARE_ADDR_EQUAL(&other->endpoint.address,
							  &endpoint->address)
			     : !strcmp(other->path, path))
			return true;
	}
	return false;
}
