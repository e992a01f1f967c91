/* The processes for whose sake a file is probed. */
#pragma once

#include "base/file.h"
#include "discover/processes.h"
#include "discover/surveyed.h"

#define FILE_USERS_MAX 8

/* One process of each name stands for the rest. A pid is 0 once it has gone. */
struct file_users {
	struct survey_process processes[FILE_USERS_MAX];
	size_t count;
};

void file_users_add(struct file_users *users, const struct survey_process *process);

/*
 * Whether one of them, or another process of the same name, still runs or maps the file; with
 * `any_name`, whether any process does. `table` is read if it is needed and still empty.
 */
bool file_users_remain(struct file_users *users, const struct file_identity *identity,
		       const char *file_name, bool any_name, struct process_table *table);
