#include "attach/apaches.h"

#include <bpf/bpf.h>
#include <string.h>
#include <unistd.h>

#include "discover/apache.h"
#include "discover/mapping.h"
#include "discover/processes.h"
#include "discover/roles.h"

struct probe_check {
	const struct probes *probes;
	bool lacks_one;
};

static bool check_module(void *context, const struct mapping *mapping)
{
	struct probe_check *check = context;

	if (!apache_needs_probes(basename(mapping->path)))
		return false;

	int fd = mapping_open(mapping);

	check->lacks_one = fd < 0 || !probes_show_role_in(check->probes, fd);
	if (fd >= 0)
		close(fd);
	return check->lacks_one;
}

static uint32_t kind_of(const struct apaches *apaches, const struct process *master)
{
	const struct target_role *given = roles_given(apaches->target, master->name);

	if (given)
		return given->role == ROLE_PROXY ? APACHE_PROXY : APACHE_APP;

	struct apache_modules modules = apache_read_modules(master->pid);
	struct probe_check check = {.probes = apaches->probes};

	if (modules.kind == APACHE_EITHER && modules.can_be_watched &&
	    !mapping_each(master->pid, check_module, &check) && !check.lacks_one)
		return APACHE_WATCHED;
	return modules.kind;
}

static void tell_of_master(const struct apaches *apaches, const struct process *master)
{
	struct apache_key key, after;
	uint32_t known = APACHE_UNKNOWN;

	if (!apache_key_of(master->pid, &key))
		return;
	bpf_map_lookup_elem(apaches->map_fd, &key, &known);
	if (known == APACHE_APP || known == APACHE_PROXY)
		return;

	uint32_t kind = kind_of(apaches, master);

	/* An Apache that is starting or reloading unloads its modules, and loads them again. */
	if (kind && apache_key_of(master->pid, &after) && after.code_pages == key.code_pages)
		bpf_map_update_elem(apaches->map_fd, &key, &kind, BPF_ANY);
	else
		bpf_map_delete_elem(apaches->map_fd, &key);
}

void apaches_tell_of(const struct apaches *apaches, pid_t pid)
{
	struct process process;

	if (process_read(pid, &process) && may_be_apache(process.name)) {
		process_read(apache_master_of(&process), &process);
		tell_of_master(apaches, &process);
	}
}

void apaches_tell_of_all(const struct apaches *apaches)
{
	struct process_table table;

	if (process_table_read(&table))
		return;
	for (size_t i = 0; i < table.count; i++) {
		const struct process *process = &table.processes[i];

		if (may_be_apache(process->name) && apache_master_of(process) == process->pid)
			tell_of_master(apaches, process);
	}
	process_table_free(&table);
}
