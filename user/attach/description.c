#include "attach/description.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "container/container.h"
#include "discover/labels.h"
#include "discover/ports.h"

#define SERVERS_SHOWN 3

static const char *role_text(const struct survey_process *process)
{
	if (process->is_either)
		return "app or proxy, as each request shows";
	return process->role == ROLE_PROXY ? "proxy" : "app";
}

static void put_containers(FILE *out, const struct survey *survey)
{
	struct labels labels = {0};
	size_t outside = 0;

	for (size_t i = 0; i < survey->listener_count; i++) {
		struct container container;

		if (!survey->listeners[i].is_edge)
			continue;
		outside += !container_of(survey->listeners[i].pid, &container);
		labels_add(&labels, &container);
	}
	if (labels.count)
		fprintf(out, " in %s%s", LABELS_TEXT(&labels),
			outside ? ", and outside containers" : "");
	free(labels.list);
}

/* How many edge processes have this one's name; or 0 if an earlier one has it. */
static size_t count_from(const struct survey *survey, const struct survey_process *process)
{
	size_t count = 0;

	for (size_t i = 0; i < survey->process_count; i++) {
		const struct survey_process *each = &survey->processes[i];

		if (!each->is_edge || strcmp(each->name, process->name) != 0)
			continue;
		if (each < process)
			return 0;
		count++;
	}
	return count;
}

void description_write(struct attachment *attachment, const struct survey *survey, const char *tls)
{
	FILE *out = fmemopen(attachment->description, sizeof(attachment->description) - 1, "w");
	size_t servers = 0;

	if (!out)
		return;
	fputs(PORTS_TEXT(survey->ports, survey->port_count), out);
	for (size_t i = 0; i < survey->process_count; i++) {
		const struct survey_process *process = &survey->processes[i];
		size_t count = process->is_edge ? count_from(survey, process) : 0;
		const char *file = servers ? "" : tls;

		if (!count || servers++ >= SERVERS_SHOWN)
			continue;
		if (servers == 1)
			attachment->edge_is_proxy = process->role == ROLE_PROXY;
		fprintf(out, "%s %s (%s, %zu process%s%s%s)", servers > 1 ? "," : ":",
			TEXT_SAFE(process->name), role_text(process), count, count > 1 ? "es" : "",
			*file ? ", any TLS read through " : "", file);
	}
	if (servers > SERVERS_SHOWN)
		fputs(" and others", out);
	put_containers(out, survey);
	if (*survey->absence)
		fprintf(out, ", from when a server starts; %s", survey->absence);
	fclose(out);
}
