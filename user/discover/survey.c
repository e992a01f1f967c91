#include "discover/survey.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "discover/behind.h"
#include "discover/edge.h"
#include "discover/walk.h"
#include "discover/wide.h"

static int fail_namespace(struct walk *walk, int status)
{
	const struct target *target = walk->target;

	if (status == -EPERM || status == -EACCES)
		return WALK_FAIL(walk, status,
				 "entering that network namespace needs root; run it with sudo");
	if (target->pid)
		return WALK_FAIL(walk, status,
				 "there is no process %d; give --pid a pid that ps shows",
				 (pid_t)target->pid);
	if (target->netns)
		return WALK_FAIL(
			walk, status,
			"%s is not a network namespace (%s); give --netns /run/netns/NAME or /proc/PID/ns/net",
			target->netns, strerror(-status));
	return WALK_FAIL(walk, status, "cannot list sockets: %s; check that /proc is mounted",
			 strerror(-status));
}

static int walk_target(struct walk *walk)
{
	uint32_t inode;
	int diag = sockets_open_target(walk->target, &inode);

	if (diag < 0)
		return fail_namespace(walk, diag);

	struct netns *netns = walk_add_namespace(walk, inode, diag);
	int status = netns_read_listeners(netns);

	if (status)
		return WALK_FAIL(walk, status, "cannot list sockets: %s; run modprobe tcp_diag",
				 strerror(-status));
	status = process_table_read(&walk->table);
	if (status)
		return WALK_FAIL(walk, status, "cannot read /proc: %s; mount it",
				 strerror(-status));
	walk->survey->netns_inode = walk->target->any_netns ? 0 : inode;
	status = walk->target->any_netns ? wide_add(walk) : edge_add(walk, netns);
	if (!status)
		behind_add(walk);
	return status;
}

static int run(struct walk walk)
{
	const struct target *target = walk.target;
	struct survey *survey = walk.survey;

	*survey = (struct survey){.target = target, .port_count = target->port_count};
	memcpy(survey->ports, target->ports, sizeof(survey->ports));

	int status = walk_target(&walk);

	walk_end(&walk);
	if (status)
		survey_free(survey);
	return status;
}

int survey_run(const struct target *target, struct survey *survey, char *error, size_t error_size)
{
	return run((struct walk){
		.target = target, .survey = survey, .error = error, .error_size = error_size});
}

int survey_run_with_configs(const struct target *target, struct survey *survey, char *error,
			    size_t error_size)
{
	return run((struct walk){.target = target,
				 .survey = survey,
				 .reads_configs = true,
				 .error = error,
				 .error_size = error_size});
}

int survey_is_listening(const struct target *target)
{
	struct netns netns = {0};

	netns.diag = sockets_open_target(target, &netns.inode);
	if (netns.diag < 0)
		return netns.diag;

	int status = netns_read_listeners(&netns);
	size_t found = 0;

	for (size_t p = 0; p < target->port_count; p++) {
		size_t i = 0;

		while (i < netns.listener_count &&
		       netns.listeners[i].local.port != target->ports[p])
			i++;
		found += i < netns.listener_count;
	}
	netns_close(&netns);
	return status ? status : found == target->port_count;
}

void survey_free(struct survey *survey)
{
	free(survey->processes);
	free(survey->listeners);
	free(survey->hops);
	*survey = (struct survey){0};
}

bool survey_lacks_app(const struct survey *survey)
{
	for (size_t i = 0; i < survey->process_count; i++)
		if (survey->processes[i].role == ROLE_APP && !survey->processes[i].is_either)
			return false;
	return survey->process_count;
}

bool survey_is_first_in_namespace(const struct survey *survey, size_t listener)
{
	for (size_t i = 0; i < listener; i++)
		if (survey->listeners[i].netns_inode == survey->listeners[listener].netns_inode)
			return false;
	return true;
}
