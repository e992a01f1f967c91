#include "attach/file_users.h"

#include <string.h>

#include "discover/process_files.h"

static struct survey_process *named(struct file_users *users, const char *name)
{
	for (size_t i = 0; i < users->count; i++)
		if (!strcmp(users->processes[i].name, name))
			return &users->processes[i];
	return NULL;
}

void file_users_add(struct file_users *users, const struct survey_process *process)
{
	struct survey_process *slot = named(users, process->name);

	if (!slot && users->count < FILE_USERS_MAX)
		users->count++;
	*(slot ? slot : &users->processes[users->count - 1]) = *process;
}

bool file_users_remain(struct file_users *users, const struct file_identity *identity,
		       const char *file_name, bool any_name, struct process_table *table)
{
	for (size_t i = 0; i < users->count; i++) {
		struct survey_process *user = &users->processes[i];

		if (user->pid && process_files_include(user->pid, identity, file_name))
			return true;
		user->pid = 0;
	}
	if (!table->count)
		process_table_read(table);
	for (size_t i = 0; i < table->count; i++) {
		const struct process *process = &table->processes[i];
		const struct survey_process *namesake = named(users, process->name);
		struct survey_process found = namesake ? *namesake : (struct survey_process){0};

		if ((!namesake && !any_name) ||
		    !process_files_include(process->pid, identity, file_name))
			continue;
		found.pid = process->pid;
		memcpy(found.name, process->name, sizeof(found.name));
		file_users_add(users, &found);
		return true;
	}
	return false;
}
