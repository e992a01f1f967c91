#include "discover/nearby.h"

#include "base/array.h"
#include "discover/admission.h"
#include "discover/ports.h"
#include "discover/roles.h"
#include "discover/survey.h"
#include "discover/walk.h"

static bool is_surveyed(const struct survey *survey, pid_t pid)
{
	for (size_t i = 0; i < survey->process_count; i++)
		if (survey->processes[i].pid == pid)
			return true;
	return false;
}

/* SSH, mail, DNS, and the usual databases, caches and queues. No proxy has its app there. */
static bool serves_no_requests(uint16_t port)
{
	static const uint16_t ports[] = {22,   25,   53,   111,	 465,	587,   3306,
					 5432, 5672, 6379, 6432, 11211, 27017, 33060};

	for (size_t i = 0; i < ARRAY_SIZE(ports); i++)
		if (ports[i] == port)
			return true;
	return false;
}

static void add_neighbours(struct walk *walk, const struct survey *survey,
			   const struct survey_listener *edge)
{
	uint16_t ports[TARGET_PORTS_MAX];
	size_t port_count = 0;
	uint32_t inode = 0;
	int diag = survey->netns_inode ? sockets_open_target(walk->target, &inode)
				       : sockets_open_process(edge->pid, &inode);
	struct netns *netns = walk_add_namespace(walk, inode, diag);

	netns_read_listeners(netns);
	for (size_t i = 0; i < netns->listener_count; i++) {
		const struct tcp_socket *socket = &netns->listeners[i];
		uint16_t port = socket->local.port;

		if (ports_have(survey->ports, survey->port_count, port) ||
		    serves_no_requests(port) || !ports_add(ports, &port_count, port))
			continue;

		const struct process *holder = walk_holder_of(walk, socket->inode, inode);

		if (holder && !roles_relay_of(walk->target, holder->name) &&
		    admission_allows_beside(walk->target, edge->pid, holder->pid))
			walk_add_tcp_listener(walk, netns, socket, true);
	}
}

void nearby_each(const struct target *target, const struct survey *survey,
		 void (*visit)(void *context, const struct survey_process *process), void *context)
{
	struct survey nearby = {0};
	struct walk walk = {.target = target, .survey = &nearby};

	process_table_read(&walk.table);
	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].is_edge && survey_is_first_in_namespace(survey, i))
			add_neighbours(&walk, survey, &survey->listeners[i]);
	for (size_t i = 0; i < nearby.process_count; i++)
		walk_add_workers(&walk, nearby.processes[i]);
	walk_end(&walk);
	for (size_t i = 0; i < nearby.process_count; i++)
		if (!is_surveyed(survey, nearby.processes[i].pid))
			visit(context, &nearby.processes[i]);
	survey_free(&nearby);
}
