#include "attach/unseen.h"

#include <string.h>

#include "container/container.h"
#include "discover/process_files.h"
#include "elf/elf.h"
#include "elf/libraries.h"

struct tls_findings {
	bool readable, unreadable;
};

static void find_tls(void *context, int fd, const char *path)
{
	struct tls_findings *findings = context;
	struct sites sites;

	(void)path;
	if (findings->readable || elf_find_builtin(fd, &sites))
		return;
	findings->readable = libraries_readable_in(&sites);
	findings->unreadable |= sites.has_marker;
}

static struct unseen blame(const struct survey *survey, pid_t pid, enum unseen_reason reason)
{
	struct unseen unseen = {.reason = reason};

	for (size_t p = 0; p < survey->process_count; p++)
		if (survey->processes[p].pid == pid)
			memcpy(unseen.process, survey->processes[p].name, sizeof(unseen.process));
	container_of(pid, &unseen.container);
	return unseen;
}

struct unseen unseen_foresee(const struct survey *survey)
{
	for (size_t p = 0; p < survey->process_count; p++) {
		const struct survey_process *process = &survey->processes[p];

		if (process->is_edge && (process->uses_io_uring || process->is_32_bit))
			return blame(survey, process->pid,
				     process->is_32_bit ? UNSEEN_32_BIT : UNSEEN_IO_URING);
	}
	for (size_t i = 0; i < survey->listener_count; i++) {
		const struct survey_listener *listener = &survey->listeners[i];
		struct tls_findings findings = {0};

		if (!listener->is_edge || !endpoint_has_tls_port(&listener->endpoint) ||
		    (i && listener->pid == listener[-1].pid &&
		     listener->endpoint.port == listener[-1].endpoint.port))
			continue;
		process_files_each(listener->pid, find_tls, &findings);
		if (findings.readable ||
		    (!findings.unreadable && !process_files_unreadable_tls(listener->pid)))
			continue;
		return blame(survey, listener->pid, UNSEEN_TLS_UNREADABLE);
	}
	return (struct unseen){0};
}
