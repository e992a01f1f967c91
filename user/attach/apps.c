#include "attach/apps.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_surveyed_app(const struct survey *survey, long pid)
{
	for (size_t i = 0; i < survey->process_count; i++)
		if (survey->processes[i].pid == pid)
			return survey->processes[i].role == ROLE_APP;
	return false;
}

/* Every process is shown, since the survey misses a stopped app that no proxy is connected to. */
void apps_show(int program_fd, const struct survey *survey)
{
	DIR *proc = opendir("/proc");
	const struct dirent *entry;

	while (proc && (entry = readdir(proc))) {
		long pid = strtol(entry->d_name, NULL, 10);
		int fd = pid > 0 ? openat(dirfd(proc), entry->d_name, O_PATH | O_CLOEXEC) : -1;

		if (fd < 0)
			continue;
		uint64_t arguments[] = {fd, is_surveyed_app(survey, pid)};
		LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments,
			    .ctx_size_in = sizeof(arguments));

		bpf_prog_test_run_opts(program_fd, &options);
		close(fd);
	}
	if (proc)
		closedir(proc);
}
