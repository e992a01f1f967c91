#include "doctor/servers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "container/container.h"
#include "discover/behind.h"
#include "discover/nearby.h"
#include "discover/process_files.h"
#include "elf/elf.h"
#include "elf/libraries.h"

const char *const doctor_place_names[] = {"edge", "behind", "nearby"};
ARRAY_COVERS(doctor_place_names, PLACE_COUNT);

struct gathering {
	struct doctor_servers *servers;
	struct doctor_findings *findings;
};

struct file_visit {
	const struct gathering *gathering;
	struct doctor_server *server;
};

static size_t search_once(const struct file_visit *visit, int fd, const char *path)
{
	struct doctor_servers *servers = visit->gathering->servers;
	struct file_identity identity = {0};

	file_identify(fd, &identity);
	for (size_t i = 0; i < servers->file_count; i++)
		if (file_is_same(&servers->files[i].identity, &identity))
			return i;

	struct doctor_file *file = ARRAY_PUSH(servers->files, servers->file_count);
	int status = elf_find_builtin(fd, &file->sites);

	snprintf(file->path, sizeof(file->path), "%s", path);
	file->identity = identity;
	if (visit->server->place != PLACE_NEARBY && (status || *file->sites.warning))
		doctor_findings_add(visit->gathering->findings, DOCTOR_NOTE, "file_not_probed",
				    "%s: %s", path,
				    status ? elf_failure(status) : file->sites.warning);
	return servers->file_count - 1;
}

static void add_file(void *context, int fd, const char *path)
{
	struct doctor_server *server = ((struct file_visit *)context)->server;
	size_t index = search_once(context, fd, path);

	for (size_t i = 0; i < server->file_count; i++)
		if (server->files[i] == index)
			return;
	if (server->file_count < DOCTOR_SERVER_FILES_MAX)
		server->files[server->file_count++] = index;
}

static void add_process(const struct gathering *gathering, const struct survey_process *process,
			enum doctor_place place)
{
	struct doctor_servers *servers = gathering->servers;
	struct doctor_server *server = NULL;
	struct container container;

	container_of(process->pid, &container);
	for (size_t i = 0; i < servers->count && !server; i++)
		if (servers->list[i].place == place && servers->list[i].role == process->role &&
		    servers->list[i].has_role_by_request == process->is_either &&
		    !strcmp(servers->list[i].name, process->name) &&
		    !strcmp(servers->list[i].container.id, container.id) &&
		    !strcmp(servers->list[i].container.name, container.name))
			server = &servers->list[i];
	if (!server) {
		server = ARRAY_PUSH(servers->list, servers->count);
		memcpy(server->name, process->name, sizeof(server->name));
		server->container = container;
		server->role = process->role;
		server->has_role_by_request = process->is_either;
		server->place = place;
	}
	*ARRAY_PUSH(server->pids, server->pid_count) = process->pid;
	server->uses_io_uring |= process->uses_io_uring;
	server->use = process->use > server->use ? process->use : server->use;
	server->is_32_bit |= process->is_32_bit;
	server->has_io_uring |= process->has_io_uring;
	process_files_each(process->pid, add_file, &(struct file_visit){gathering, server});
}

/* An idle proxy does not show which is its app, so the probes of every neighbour are listed. */
static void add_nearby(void *gathering, const struct survey_process *process)
{
	add_process(gathering, process, PLACE_NEARBY);
}

static void find_tls(const struct doctor_servers *servers, struct doctor_server *server)
{
	const struct library *unreadable = NULL;

	for (size_t i = 0; i < server->file_count; i++) {
		const struct doctor_file *file = &servers->files[server->files[i]];

		if (libraries_readable_in(&file->sites))
			server->tls_file = file;
		if (!unreadable)
			unreadable = libraries_unreadable_in(&file->sites);
	}
	if (server->tls_file)
		return;
	if (!unreadable)
		unreadable = process_files_unreadable_tls(server->pids[0]);
	server->unreadable_tls = unreadable ? unreadable->name : NULL;
}

/* An Apache's modules allow both roles, and its configuration may use only one. */
static void settle_role(struct doctor_server *server)
{
	if (server->has_role_by_request && server->use == PROXY_PASSES_SCRIPTS)
		server->role = ROLE_PROXY;
	if (server->use == PROXY_PASSES_NONE)
		server->has_role_by_request = false;
}

static bool has_app(const struct doctor_servers *servers)
{
	for (size_t i = 0; i < servers->count; i++)
		if (servers->list[i].role == ROLE_APP)
			return true;
	return false;
}

static void explain_lack_of_app(struct gathering *gathering, const struct target *target,
				const struct survey *survey)
{
	if (!behind_is_known(survey)) {
		doctor_findings_add(
			gathering->findings, DOCTOR_NOTE, "app_not_connected",
			"the proxy is connected to no app on this host at this moment; a server that is listed as nearby only listens beside it, and may not be on the path");
		nearby_each(target, survey, add_nearby, gathering);
	} else {
		doctor_findings_add(
			gathering->findings, DOCTOR_NOTE, "app_not_connected",
			survey->hop_count
				? "the proxy has no app on this host"
				: "the proxy's configuration passes no request on from this port");
	}
}

void doctor_servers_find(struct doctor_servers *servers, const struct target *target,
			 const struct survey *survey, struct doctor_findings *findings)
{
	struct gathering gathering = {servers, findings};

	for (size_t i = 0; i < survey->process_count; i++)
		add_process(&gathering, &survey->processes[i],
			    survey->processes[i].is_edge ? PLACE_EDGE : PLACE_BEHIND);
	for (size_t i = 0; i < servers->count; i++)
		settle_role(&servers->list[i]);
	if (!survey->process_count) {
		doctor_findings_add(
			findings, DOCTOR_NOTE, "holder_unknown",
			"no server that hooklag can see holds the port, so its TLS library is unknown; run hooklag in the host's pid namespace, once the server has started");
	} else if (!has_app(servers)) {
		explain_lack_of_app(&gathering, target, survey);
	}
	/* Last, because `tls_file` points into an array that has been growing. */
	for (size_t i = 0; i < servers->count; i++)
		find_tls(servers, &servers->list[i]);
}

void doctor_servers_free(struct doctor_servers *servers)
{
	for (size_t i = 0; i < servers->count; i++)
		free(servers->list[i].pids);
	free(servers->list);
	free(servers->files);
}

const struct container *doctor_servers_container(const struct doctor_servers *servers, pid_t pid)
{
	static const struct container none;

	for (size_t i = 0; i < servers->count; i++)
		for (size_t p = 0; p < servers->list[i].pid_count; p++)
			if (servers->list[i].pids[p] == pid)
				return &servers->list[i].container;
	return &none;
}

bool doctor_file_is_repeat(const struct doctor_servers *servers, size_t index)
{
	const struct doctor_file *file = &servers->files[index];

	for (const struct doctor_file *earlier = servers->files; earlier < file; earlier++)
		if (!strcmp(earlier->path, file->path) &&
		    !strcmp(earlier->sites.usdt_probes, file->sites.usdt_probes))
			return true;
	return false;
}

bool doctor_server_has(const struct doctor_servers *servers, const struct doctor_server *server,
		       const struct library_function *function)
{
	for (size_t i = 0; i < server->file_count; i++) {
		const struct sites *sites = &servers->files[server->files[i]].sites;

		for (size_t s = 0; s < sites->count; s++)
			if (libraries_function_at(&sites->list[s]) == function)
				return true;
	}
	return false;
}

bool doctor_file_next_probe(const struct doctor_file *file, const char **rest,
			    char spec[DOCTOR_SPEC_SIZE])
{
	int length = (int)strcspn(*rest, " ");

	snprintf(spec, DOCTOR_SPEC_SIZE, "usdt:%s:%.*s", file->path, length, *rest);
	*rest += length + ((*rest)[length] == ' ');
	return length;
}
