#include "doctor/doctor.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "attach/limits.h"
#include "attach/load.h"
#include "attach/requirements.h"
#include "base/memory.h"
#include "base/time.h"
#include "container/container.h"
#include "discover/probe_file.h"
#include "discover/resolve.h"
#include "discover/survey.h"
#include "doctor/hangs.h"
#include "doctor/hops.h"
#include "elf/elf.h"

/* A connection that has waited this long is a problem. */
#define LONG_WAIT_US SECOND_US

static bool on_tls_port(const struct survey *survey, const struct doctor_server *server)
{
	for (size_t i = 0; i < survey->listener_count; i++)
		for (size_t p = 0; p < server->pid_count; p++)
			if (survey->listeners[i].pid == server->pids[p] &&
			    survey->listeners[i].is_edge &&
			    endpoint_has_tls_port(&survey->listeners[i].endpoint))
				return true;
	return false;
}

static void judge_tls(struct doctor *doctor, const struct doctor_server *server)
{
	static const char instead[] =
		"each request is timed from its encrypted bytes alone, with path, status and ids null; "
		"a connection that speaks HTTP/2 cannot be timed so, and is only counted as unseen; "
		"to see more, put nginx, HAProxy or Caddy in front to end TLS, and trace that";
	bool expected = on_tls_port(&doctor->survey, server);

	if (server->unreadable_tls && expected)
		doctor_findings_add(&doctor->findings, DOCTOR_PROBLEM, "tls_unreadable",
				    "the TLS in %s is %s's, which hooklag cannot read; %s",
				    server->name, server->unreadable_tls, instead);
	else if (server->unreadable_tls)
		doctor_findings_add(
			&doctor->findings, DOCTOR_NOTE, "plain_http_only",
			"the TLS in %s is %s's, which hooklag cannot read; plain HTTP is traced in full; if this port speaks TLS, %s",
			server->name, server->unreadable_tls, instead);
	else if (!server->tls_file && expected)
		doctor_findings_add(
			&doctor->findings, DOCTOR_PROBLEM, "plain_http_only",
			"%s is on a TLS port and has no TLS library that hooklag can read; plain HTTP is traced in full; if this port speaks TLS, %s",
			server->name, instead);
}

static void judge_server(struct doctor *doctor, const struct doctor_server *server)
{
	if (server->is_32_bit)
		doctor_findings_add(
			&doctor->findings, DOCTOR_PROBLEM,
			server->place == PLACE_EDGE ? "32_bit" : "32_bit_behind",
			"cannot see inside %s: it is a 32-bit program; run a 64-bit build, or rely on a proxy's times in front of it",
			server->name);
	else if (server->place == PLACE_EDGE)
		judge_tls(doctor, server);
	if (server->uses_io_uring)
		doctor_findings_add(
			&doctor->findings, DOCTOR_PROBLEM,
			server->place == PLACE_EDGE ? "io_uring" : "io_uring_behind",
			"cannot see inside %s: it uses io_uring, whose reads and writes pass no system call; switch it to epoll, or rely on a proxy's times in front of it",
			server->name);
	/* Node has a ring for its files, and keeps its sockets on epoll. */
	else if (server->has_io_uring && strcmp(server->name, "node") != 0)
		doctor_findings_add(
			&doctor->findings, DOCTOR_NOTE, "io_uring_present",
			"%s has an io_uring as well as epoll; hooklag cannot see what it reads or writes through the ring",
			server->name);
}

static void judge_queues(struct doctor *doctor)
{
	const struct survey *survey = &doctor->survey;
	size_t long_waits = 0;

	while (long_waits < doctor->waiter_count &&
	       doctor->waiters[long_waits].age_us >= LONG_WAIT_US)
		long_waits++;
	if (long_waits)
		doctor_findings_add(
			&doctor->findings, DOCTOR_PROBLEM, "waiting",
			"%zu connection%s waited over 1 s, the oldest at %s; that server is stalled or has no free worker",
			long_waits, long_waits == 1 ? " has" : "s have",
			DOCTOR_WHERE(doctor, doctor->waiters[0].listener));
	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].queued > survey->listeners[i].backlog)
			doctor_findings_add(
				&doctor->findings, DOCTOR_PROBLEM, "backlog_full",
				"the accept queue of %s is full, so new connections are dropped; add workers, or raise its backlog",
				DOCTOR_WHERE(doctor, i));
}

static bool find_probe(struct doctor *doctor, const struct probe_spec *spec)
{
	int fd = probe_file_open(&doctor->survey, spec->file);
	struct sites sites;
	char error[DOCTOR_TEXT_SIZE];

	if (fd < 0) {
		doctor_findings_add(
			&doctor->findings, DOCTOR_PROBLEM, "probe_missing",
			"cannot open %s: %s; give the path of the program that holds the probe",
			spec->file, strerror(-fd));
		return false;
	}

	int status = elf_find_named(fd, spec, &sites, error, sizeof(error));

	close(fd);
	if (status)
		doctor_findings_add(&doctor->findings, DOCTOR_PROBLEM, "probe_missing", "%s",
				    error);
	return !status;
}

static void examine(const struct target *target, const struct probe_spec *specs,
		    struct doctor *doctor)
{
	doctor->containers =
		memory_checked(calloc(doctor->survey.listener_count, sizeof(*doctor->containers)));
	for (size_t i = 0; i < doctor->survey.listener_count; i++)
		container_of(doctor->survey.listeners[i].pid, &doctor->containers[i]);
	doctor->waiters = waiters_list(target, &doctor->survey, &doctor->waiter_count);
	unanswered_find(&doctor->unanswered, &doctor->survey);
	doctor_servers_find(&doctor->servers, target, &doctor->survey, &doctor->findings);
	for (size_t i = 0; i < doctor->servers.count; i++)
		if (doctor->servers.list[i].place != PLACE_NEARBY)
			judge_server(doctor, &doctor->servers.list[i]);
	doctor_hops_judge(&doctor->survey, &doctor->findings);
	for (size_t i = 0; i < TARGET_PROBE_COUNT; i++)
		doctor->probe_found[i] = target->probes[i] && find_probe(doctor, &specs[i]);
	judge_queues(doctor);
}

/* Only a load shows what the kernel takes. The programs are attached to nothing, and never run. */
static void try_programs(const struct target *target, struct doctor *doctor)
{
	char error[DOCTOR_TEXT_SIZE];
	bool has[LOAD_OPTION_COUNT];
	struct hooklag_bpf *bpf = load_programs(target, &doctor->survey, has, error, sizeof(error));

	if (!bpf) {
		doctor_findings_add(&doctor->findings, DOCTOR_PROBLEM, "kernel", "%s", error);
		return;
	}
	load_free(bpf);
	for (size_t i = 0; i < LOAD_OPTION_COUNT; i++)
		if (!has[i])
			doctor_findings_add(&doctor->findings, DOCTOR_NOTE, load_absences[i].code,
					    "%s", load_absences[i].text);
}

static void note_relay(void *findings, bool is_followed, const char *text)
{
	doctor_findings_add(findings, !is_followed, is_followed ? "relay" : "relay_not_followed",
			    "%s", text);
}

static int find_servers(struct doctor *doctor, char *error, size_t error_size)
{
	int status =
		resolve_target(&doctor->target, note_relay, &doctor->findings, error, error_size);

	if (!status)
		status = survey_run_with_configs(&doctor->target, &doctor->survey, error,
						 error_size);
	if (status || doctor->survey.listener_count)
		return status;
	snprintf(error, error_size, "%s; a trace would start, and take servers as they come",
		 doctor->survey.absence);
	return -ECONNREFUSED;
}

int doctor_run(const struct target *asked, struct doctor *doctor, char *error, size_t error_size)
{
	const struct target *target = &doctor->target;
	struct probe_spec specs[TARGET_PROBE_COUNT];

	*doctor = (struct doctor){.target = *asked};
	for (size_t i = 0; i < TARGET_PROBE_COUNT; i++)
		if (target->probes[i] &&
		    probe_spec_parse(target->probes[i], &specs[i], error, error_size))
			return -EINVAL;
	if (requirements_check(error, error_size) == -EPERM)
		return -EPERM;
	for (const struct requirement *check = requirements; check->name; check++)
		if (!check->passes())
			doctor_findings_add(&doctor->findings, DOCTOR_PROBLEM, check->name, "%s",
					    check->failure);
	for (const struct limit *limit = limits; limit->code; limit++)
		if (limit->applies(target))
			doctor_findings_add(&doctor->findings,
					    limit->leaves_nothing ? DOCTOR_PROBLEM : DOCTOR_NOTE,
					    limit->code, "%s", limit->text);

	int status = find_servers(doctor, error, error_size);

	if (status == -ECONNREFUSED || status == -EREMOTE)
		doctor_findings_add(&doctor->findings, DOCTOR_PROBLEM, "no_listener", "%s", error);
	else if (status)
		return status;
	else
		examine(target, specs, doctor);
	if (!doctor_findings_have(&doctor->findings, "kernel") &&
	    !doctor_findings_have(&doctor->findings, "btf"))
		try_programs(target, doctor);
	/* The load has taken a while, which a second look needs. */
	doctor_hangs_confirm(&doctor->unanswered, &doctor->survey);
	doctor_hangs_judge(&doctor->unanswered, &doctor->findings);
	doctor_stamps_grade(doctor->stamps, target, doctor->probe_found, &doctor->servers,
			    &doctor->findings);
	return 0;
}

void doctor_free(struct doctor *doctor)
{
	doctor_servers_free(&doctor->servers);
	free(doctor->containers);
	free(doctor->waiters);
	unanswered_free(&doctor->unanswered);
	free(doctor->findings.list);
	survey_free(&doctor->survey);
}

const char *doctor_where(char out[DOCTOR_WHERE_SIZE], const struct doctor *doctor, size_t listener)
{
	char label[CONTAINER_LABEL_SIZE];

	container_label(&doctor->containers[listener], label);
	snprintf(out, DOCTOR_WHERE_SIZE, "%s%s%s", doctor->survey.listeners[listener].address,
		 *label ? " in " : "", label);
	return out;
}
