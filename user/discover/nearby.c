#include "discover/nearby.h"

#include <string.h>

#include "discover/survey.h"

static bool is_surveyed(const struct survey *survey, pid_t pid)
{
	for (size_t i = 0; i < survey->process_count; i++)
		if (survey->processes[i].pid == pid)
			return true;
	return false;
}

void nearby_each(const struct target *target, const struct survey *survey,
		 void (*visit)(void *context, const struct survey_process *process), void *context)
{
	struct target others = {
		.port_count = survey->other_port_count,
		.netns = target->netns,
		.pid = target->pid,
		.roles = {{"docker-proxy", ROLE_PROXY}},
		.role_count = 1,
	};
	struct survey nearby;
	char error[512];

	memcpy(others.ports, survey->other_ports, sizeof(others.ports));
	if (!others.port_count || survey_run(&others, &nearby, error, sizeof(error)))
		return;
	for (size_t i = 0; i < nearby.process_count; i++)
		if (nearby.processes[i].is_edge && !is_surveyed(survey, nearby.processes[i].pid))
			visit(context, &nearby.processes[i]);
	survey_free(&nearby);
}
