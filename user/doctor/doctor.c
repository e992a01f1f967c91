#include "doctor/doctor.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "attach/load.h"
#include "attach/requirements.h"
#include "base/array.h"
#include "discover/processes.h"

#define PROBLEM true
#define NOTE false

__attribute__((format(printf, 4, 5))) static void
add_finding(struct checkup *checkup, bool is_problem, const char *code, const char *format, ...)
{
	struct checkup_finding *finding = ARRAY_PUSH(checkup->findings, checkup->finding_count);
	va_list arguments;

	finding->code = code;
	finding->is_problem = is_problem;
	va_start(arguments, format);
	vsnprintf(finding->text, sizeof(finding->text), format, arguments);
	va_end(arguments);
}

struct file_visit {
	struct checkup *checkup;
	struct checkup_server *server;
};

static size_t inspect_once(const struct file_visit *visit, int fd, const char *path)
{
	struct checkup *checkup = visit->checkup;
	struct stat identity = {0};

	fstat(fd, &identity);
	for (size_t i = 0; i < checkup->file_count; i++)
		if (checkup->files[i].device == identity.st_dev &&
		    checkup->files[i].inode == identity.st_ino)
			return i;

	struct checkup_file *file = ARRAY_PUSH(checkup->files, checkup->file_count);
	int status = inspect_builtin(fd, &file->inspection);

	snprintf(file->path, sizeof(file->path), "%s", path);
	file->device = identity.st_dev;
	file->inode = identity.st_ino;
	if (visit->server->place != PLACE_NEARBY && (status || *file->inspection.warning))
		add_finding(checkup, NOTE, "file_not_probed", "%s: %s", path,
			    status ? inspect_failure(status) : file->inspection.warning);
	return checkup->file_count - 1;
}

static void add_file(void *context, int fd, const char *path)
{
	struct checkup_server *server = ((struct file_visit *)context)->server;
	size_t index = inspect_once(context, fd, path);

	for (size_t i = 0; i < server->file_count; i++)
		if (server->files[i] == index)
			return;
	if (server->file_count < CHECKUP_SERVER_FILES_MAX)
		server->files[server->file_count++] = index;
}

static void add_process(struct checkup *checkup, const struct survey_process *process,
			enum server_place place)
{
	struct checkup_server *server = NULL;

	for (size_t i = 0; i < checkup->server_count && !server; i++)
		if (checkup->servers[i].place == place &&
		    !strcmp(checkup->servers[i].name, process->name))
			server = &checkup->servers[i];
	if (!server) {
		server = ARRAY_PUSH(checkup->servers, checkup->server_count);
		memcpy(server->name, process->name, sizeof(server->name));
		server->role = process->role;
		server->place = place;
	}
	*ARRAY_PUSH(server->pids, server->pid_count) = process->pid;
	server->uses_io_uring |= process->uses_io_uring;
	server->is_32_bit |= process->is_32_bit;
	server->has_io_uring |= process->has_io_uring;
	survey_files(process->pid, add_file, &(struct file_visit){checkup, server});
}

/* An idle proxy shows no app, and yet the user wants to know what probes the app has. */
static void add_nearby(void *checkup, const struct survey_process *process)
{
	add_process(checkup, process, PLACE_NEARBY);
}

static void add_servers(const struct target *target, struct checkup *checkup)
{
	const struct survey *survey = &checkup->survey;

	for (size_t i = 0; i < survey->process_count; i++)
		add_process(checkup, &survey->processes[i],
			    survey->processes[i].is_edge ? PLACE_EDGE : PLACE_BEHIND);
	if (!survey->process_count) {
		add_finding(
			checkup, NOTE, "holder_unknown",
			"no server that hooklag can see holds the port, so its TLS library is unknown; run hooklag in the host's pid namespace, once the server has started");
	} else if (survey_lacks_app(survey)) {
		add_finding(
			checkup, NOTE, "app_not_connected",
			"the proxy is connected to no app on this host at this moment; trace follows it to the app with the first request");
		survey_nearby(target, survey, add_nearby, checkup);
	}
}

static void find_tls(const struct checkup *checkup, struct checkup_server *server)
{
	bool has_rustls = false;

	for (size_t i = 0; i < server->file_count; i++) {
		const struct checkup_file *file = &checkup->files[server->files[i]];

		if (inspection_reads_tls(&file->inspection))
			server->tls_file = file;
		has_rustls |= file->inspection.has_rustls;
	}
	if (!server->tls_file)
		server->foreign_tls = has_rustls ? "rustls" : survey_foreign_tls(server->pids[0]);
}

static bool on_tls_port(const struct survey *survey, const struct checkup_server *server)
{
	for (size_t i = 0; i < survey->listener_count; i++)
		for (size_t p = 0; p < server->pid_count; p++)
			if (survey->listeners[i].pid == server->pids[p] &&
			    survey->listeners[i].is_edge &&
			    survey_is_tls_port(survey->listeners[i].endpoint.port))
				return true;
	return false;
}

static void judge_tls(struct checkup *checkup, const struct checkup_server *server)
{
	static const char remedy[] =
		"put nginx, HAProxy or Caddy in front to end TLS, and trace that";
	bool expected = on_tls_port(&checkup->survey, server);

	if (server->foreign_tls && expected)
		add_finding(
			checkup, PROBLEM, "tls_unreadable",
			"cannot see requests: the TLS in %s is %s's, which hooklag cannot read; %s",
			server->name, server->foreign_tls, remedy);
	else if (server->foreign_tls)
		add_finding(
			checkup, NOTE, "plain_http_only",
			"the TLS in %s is %s's, which hooklag cannot read; plain HTTP is traced, but if this port speaks TLS, %s",
			server->name, server->foreign_tls, remedy);
	else if (!server->tls_file && expected)
		add_finding(
			checkup, PROBLEM, "plain_http_only",
			"%s is on a TLS port and has no TLS library that hooklag can read; plain HTTP is traced, but if this port speaks TLS, %s",
			server->name, remedy);
}

static void judge_server(struct checkup *checkup, const struct checkup_server *server)
{
	if (server->is_32_bit)
		add_finding(
			checkup, PROBLEM, server->place == PLACE_EDGE ? "32_bit" : "32_bit_behind",
			"cannot see inside %s: it is a 32-bit program; run a 64-bit build, or rely on a proxy's times in front of it",
			server->name);
	else if (server->place == PLACE_EDGE)
		judge_tls(checkup, server);
	if (server->uses_io_uring)
		add_finding(
			checkup, PROBLEM,
			server->place == PLACE_EDGE ? "io_uring" : "io_uring_behind",
			"cannot see inside %s: it uses io_uring, whose reads and writes pass no system call; switch it to epoll, or rely on a proxy's times in front of it",
			server->name);
	else if (server->has_io_uring && strcmp(server->name, "node") != 0)
		add_finding(
			checkup, NOTE, "io_uring_present",
			"%s has an io_uring as well as epoll; hooklag cannot see what it reads or writes through the ring",
			server->name);
}

static void judge_queues(struct checkup *checkup)
{
	const struct survey *survey = &checkup->survey;
	size_t long_waits = 0;

	while (long_waits < checkup->waiter_count &&
	       checkup->waiters[long_waits].age_us >= CHECKUP_LONG_WAIT_US)
		long_waits++;
	if (long_waits)
		add_finding(
			checkup, PROBLEM, "waiting",
			"%zu connection%s waited over 1 s, the oldest at %s; that server is stalled or has no free worker",
			long_waits, long_waits == 1 ? " has" : "s have",
			survey->listeners[checkup->waiters[0].listener].address);
	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].queued > survey->listeners[i].backlog)
			add_finding(
				checkup, PROBLEM, "backlog_full",
				"the accept queue of %s is full, so new connections are dropped; add workers, or raise its backlog",
				survey->listeners[i].address);
}

static bool find_probe(struct checkup *checkup, const struct probe_spec *spec)
{
	int fd = survey_open_probe_file(&checkup->survey, spec->file);
	struct inspection inspection;
	char error[CHECKUP_TEXT_SIZE];

	if (fd < 0) {
		add_finding(checkup, PROBLEM, "probe_missing",
			    "cannot open %s: %s; give the path of the program that holds the probe",
			    spec->file, strerror(-fd));
		return false;
	}

	int status = inspect_spec(fd, spec, &inspection, error, sizeof(error));

	close(fd);
	if (status)
		add_finding(checkup, PROBLEM, "probe_missing", "%s", error);
	return !status;
}

static void examine(const struct target *target, const struct probe_spec *specs,
		    struct checkup *checkup)
{
	checkup->waiters = survey_waiters(target, &checkup->survey, &checkup->waiter_count);
	add_servers(target, checkup);
	for (size_t i = 0; i < checkup->server_count; i++) {
		find_tls(checkup, &checkup->servers[i]);
		if (checkup->servers[i].place != PLACE_NEARBY)
			judge_server(checkup, &checkup->servers[i]);
	}
	for (size_t i = 0; i < TARGET_PROBE_COUNT; i++)
		checkup->probe_found[i] = target->probes[i] && find_probe(checkup, &specs[i]);
	judge_queues(checkup);
}

/* Only a load shows what the kernel takes. The programs are attached to nothing, and never run. */
static void try_programs(const struct target *target, struct checkup *checkup)
{
	char error[CHECKUP_TEXT_SIZE];
	bool has[OPTION_COUNT];
	struct hooklag_bpf *bpf =
		load_programs(target, &checkup->survey, has, error, sizeof(error));

	if (!bpf) {
		add_finding(checkup, PROBLEM, "kernel", "%s", error);
		return;
	}
	load_free(bpf);
	for (size_t i = 0; i < OPTION_COUNT; i++)
		if (!has[i])
			add_finding(checkup, NOTE, option_words[i].code, "%s",
				    option_words[i].without);
}

int checkup_run(const struct target *target, struct checkup *checkup, char *error,
		size_t error_size)
{
	struct probe_spec specs[TARGET_PROBE_COUNT];

	*checkup = (struct checkup){0};
	for (size_t i = 0; i < TARGET_PROBE_COUNT; i++)
		if (target->probes[i] &&
		    probe_spec_parse(target->probes[i], &specs[i], error, error_size))
			return -EINVAL;
	if (requirements_check(error, error_size) == -EPERM)
		return -EPERM;
	for (const struct requirement *check = requirements; check->name; check++)
		if (!check->passes())
			add_finding(checkup, PROBLEM, check->name, "%s", check->failure);

	int status = survey_run(target, &checkup->survey, error, error_size);

	if (status == -ECONNREFUSED)
		add_finding(checkup, PROBLEM, "no_listener", "%s", error);
	else if (status)
		return status;
	else
		examine(target, specs, checkup);
	if (!checkup_has_finding(checkup, "kernel") && !checkup_has_finding(checkup, "btf"))
		try_programs(target, checkup);
	checkup_grade_stamps(target, checkup);
	return 0;
}

void checkup_free(struct checkup *checkup)
{
	for (size_t i = 0; i < checkup->server_count; i++)
		free(checkup->servers[i].pids);
	free(checkup->servers);
	free(checkup->files);
	free(checkup->waiters);
	free(checkup->findings);
	survey_free(&checkup->survey);
}

bool checkup_has_problem(const struct checkup *checkup)
{
	for (size_t i = 0; i < checkup->finding_count; i++)
		if (checkup->findings[i].is_problem)
			return true;
	return false;
}

bool checkup_has_finding(const struct checkup *checkup, const char *code)
{
	for (size_t i = 0; i < checkup->finding_count; i++)
		if (!strcmp(checkup->findings[i].code, code))
			return true;
	return false;
}

bool checkup_server_has(const struct checkup *checkup, const struct checkup_server *server,
			enum site_function function)
{
	for (size_t i = 0; i < server->file_count; i++)
		if (inspection_has(&checkup->files[server->files[i]].inspection, function))
			return true;
	return false;
}
