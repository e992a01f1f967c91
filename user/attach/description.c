#include "attach/description.h"

#include <stdio.h>

#include "base/text.h"

static const char *role_text(const struct survey_process *process)
{
	if (process->is_either)
		return "app or proxy, as each request shows";
	return process->role == ROLE_PROXY ? "proxy" : "app";
}

void description_write(struct attachment *attachment, const struct survey *survey, const char *tls)
{
	FILE *out = fmemopen(attachment->description, sizeof(attachment->description) - 1, "w");
	const struct survey_process *first = NULL;
	size_t count = 0;

	if (!out)
		return;
	fputs(survey->port_count > 1 ? "ports" : "port", out);
	for (size_t i = 0; i < survey->port_count; i++)
		fprintf(out, "%s %u", i ? "," : "", survey->ports[i]);
	for (size_t i = 0; i < survey->process_count; i++)
		if (survey->processes[i].is_edge && !count++)
			first = &survey->processes[i];
	attachment->edge_is_proxy = first && first->role == ROLE_PROXY;
	if (first)
		fprintf(out, ": %s (%s, %zu process%s%s%s)", TEXT_SAFE(first->name),
			role_text(first), count, count > 1 ? "es" : "",
			*tls ? ", any TLS read through " : "", tls);
	fclose(out);
}
