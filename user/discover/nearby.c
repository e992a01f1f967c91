#include "discover/nearby.h"

#include "base/array.h"
#include "discover/survey.h"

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

void nearby_each(const struct target *target, const struct survey *survey,
		 void (*visit)(void *context, const struct survey_process *process), void *context)
{
	struct target others = {
		.netns = target->netns,
		.pid = target->pid,
		.roles = {{"docker-proxy", ROLE_PROXY}},
		.role_count = 1,
	};
	struct survey nearby;
	char error[512];

	for (size_t i = 0; i < survey->other_port_count; i++)
		if (!serves_no_requests(survey->other_ports[i]))
			others.ports[others.port_count++] = survey->other_ports[i];
	if (!others.port_count || survey_run(&others, &nearby, error, sizeof(error)))
		return;
	for (size_t i = 0; i < nearby.process_count; i++)
		if (nearby.processes[i].is_edge && !is_surveyed(survey, nearby.processes[i].pid))
			visit(context, &nearby.processes[i]);
	survey_free(&nearby);
}
