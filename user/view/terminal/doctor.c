#include "view/terminal/doctor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "attach/requirements.h"
#include "base/array.h"
#include "base/text.h"
#include "discover/labels.h"
#include "doctor/hangs.h"
#include "doctor/hops.h"
#include "elf/libraries.h"
#include "record/names.h"

#define PIDS_SHOWN 4
#define CONTAINERS_SHOWN 60 /* of one server */
#define UPSTREAMS_SHOWN 12
#define WAITERS_SHOWN 10
#define PROBES_SHOWN 12 /* of one file */
#define LINE_WIDTH 100

static void print_heading(FILE *out, const char *heading)
{
	fprintf(out, "\n%s%s%s\n", text_palette(out)->bold, heading, text_palette(out)->reset);
}

static void print_host(FILE *out, const struct doctor *doctor)
{
	struct utsname host;

	uname(&host);
	fprintf(out, "Linux %s on %s:", host.release, host.machine);
	for (const struct requirement *check = requirements; check->name; check++)
		fprintf(out, " %s %s%c", check->name,
			doctor_findings_have(&doctor->findings, check->name) ? "FAILED" : "ok",
			check[1].name ? ',' : '\n');
}

static bool is_same_listener(const struct survey_listener *a, const struct survey_listener *b)
{
	return a->is_edge == b->is_edge && !strcmp(a->address, b->address);
}

/* Replicas share a line, which has the longest of their queues. */
static void print_listener(FILE *out, const struct doctor *doctor, size_t index)
{
	const struct survey *survey = &doctor->survey;
	const struct survey_listener *first = &survey->listeners[index], *longest = first;
	char label[CONTAINER_LABEL_SIZE];
	size_t count = 0;

	for (size_t i = 0; i < survey->listener_count; i++) {
		const struct survey_listener *each = &survey->listeners[i];

		if (!is_same_listener(each, first))
			continue;
		if (i < index)
			return;
		count++;
		longest = each->queued > longest->queued ? each : longest;
	}
	container_label(&doctor->containers[longest - survey->listeners], label);
	fprintf(out, "  %-28s %-7s accept queue %u of %u", TEXT_SAFE(first->address),
		doctor_place_names[first->is_edge ? PLACE_EDGE : PLACE_BEHIND], longest->queued,
		longest->backlog);
	if (*label && (count == 1 || longest->queued))
		fprintf(out, " in %s", TEXT_SAFE(label));
	if (count > 1)
		fprintf(out, longest->queued ? ", the longest of %zu" : ", in each of %zu sockets",
			count);
	fputc('\n', out);
}

static void print_tls_file(FILE *out, const struct doctor_file *file)
{
	const char *package = libraries_readable_in(&file->sites)->tls_package;

	fprintf(out, "    TLS is read through %s%s%s\n", package ? package : "",
		package ? " in " : "", TEXT_SAFE(file->path));
}

/* Whether both are in containers, and nothing else that is printed of them differs. */
static bool is_replica(const struct doctor_server *a, const struct doctor_server *b)
{
	return a == b || (*a->container.name && *b->container.name && !strcmp(a->name, b->name) &&
			  a->role == b->role && a->has_role_by_request == b->has_role_by_request &&
			  a->place == b->place && !*a->container.pod == !*b->container.pod &&
			  (!*a->container.pod || !strcmp(a->container.name, b->container.name)) &&
			  a->unreadable_tls == b->unreadable_tls &&
			  !strcmp(a->tls_file ? a->tls_file->path : "",
				  b->tls_file ? b->tls_file->path : ""));
}

static void print_labels(FILE *out, const struct labels *labels, int column)
{
	for (size_t i = 0; i < labels->count && i < CONTAINERS_SHOWN; i++) {
		if (column + text_width(labels->list[i]) + (int)strlen(" ,") > LINE_WIDTH)
			column = fprintf(out, "\n     ") - 1;
		column += fprintf(out, " %s%s", TEXT_SAFE(labels->list[i]),
				  i + 1 < labels->count ? "," : "\n");
	}
	if (labels->count > CONTAINERS_SHOWN)
		fprintf(out, "\n      and %zu more; --json lists them\n",
			labels->count - CONTAINERS_SHOWN);
}

/* `above` has the containers of the server that was printed before, and then this one's. */
static void print_containers(FILE *out, const struct doctor_servers *servers,
			     const struct doctor_server *first, struct labels *above)
{
	struct labels labels = {0};
	int column = 0;

	for (size_t i = 0; i < servers->count; i++)
		if (is_replica(first, &servers->list[i]))
			labels_add(&labels, &servers->list[i].container);
	if (*first->container.pod)
		column = fprintf(out, "    in container %s of", TEXT_SAFE(first->container.name));
	else if (labels.count)
		column = fprintf(out, "    in");
	if (labels.count > 1 && labels_are_same(&labels, above))
		fprintf(out, " the same %zu\n", labels.count);
	else
		print_labels(out, &labels, column);
	free(above->list);
	*above = labels;
}

static void print_server(FILE *out, const struct doctor_servers *servers,
			 const struct doctor_server *server, struct labels *above)
{
	size_t pid_count = 0;

	for (const struct doctor_server *each = servers->list; each < server; each++)
		if (is_replica(each, server))
			return;
	fprintf(out, "  %s %-6s %-7s pid", TEXT_COLUMN(server->name, 16),
		server->has_role_by_request && server->role == ROLE_APP ? "either"
									: role_names[server->role],
		doctor_place_names[server->place]);
	for (const struct doctor_server *each = server; each < servers->list + servers->count;
	     each++)
		for (size_t i = 0; is_replica(server, each) && i < each->pid_count; i++)
			if (pid_count++ < PIDS_SHOWN)
				fprintf(out, " %d", each->pids[i]);
	if (pid_count > PIDS_SHOWN)
		fprintf(out, " and %zu more", pid_count - PIDS_SHOWN);
	fputc('\n', out);
	print_containers(out, servers, server, above);
	if (server->place != PLACE_EDGE)
		return;
	if (server->tls_file)
		print_tls_file(out, server->tls_file);
	else if (server->unreadable_tls)
		fprintf(out, "    TLS by %s cannot be read, and is only timed\n",
			server->unreadable_tls);
	else
		fputs("    no TLS library found: plain HTTP is read, and TLS only timed\n", out);
}

static void print_servers(FILE *out, const struct doctor_servers *servers)
{
	struct labels above = {0};

	print_heading(out, "Processes");
	for (size_t i = 0; i < servers->count; i++)
		print_server(out, servers, &servers->list[i], &above);
	free(above.list);
}

static void print_upstreams(FILE *out, const struct survey *survey)
{
	if (survey->hop_count)
		print_heading(out, "Upstreams");
	for (size_t i = 0; i < survey->hop_count && i < UPSTREAMS_SHOWN; i++) {
		const struct survey_hop *hop = &survey->hops[i];
		const char *protocol = doctor_protocol_names[hop->protocol];
		const char *outlook = doctor_hop_outlook(hop);

		fprintf(out, "  %s to %-28s %-8s %s\n", TEXT_COLUMN(hop->proxy, 13),
			TEXT_SAFE(*hop->address ? hop->address : hop->place),
			protocol ? protocol : "-", outlook ? outlook : "unknown");
	}
	if (survey->hop_count > UPSTREAMS_SHOWN)
		fprintf(out, "  and %zu more; --json lists them\n",
			survey->hop_count - UPSTREAMS_SHOWN);
}

static void print_stamps(FILE *out, const struct doctor *doctor)
{
	const struct palette *palette = text_palette(out);
	const char *colours[] = {palette->green, palette->yellow, palette->dim};
	ARRAY_COVERS(colours, STAMP_QUALITY_COUNT);

	print_heading(out, "Stamps");
	for (size_t i = 0; i < STAMP_COUNT; i++)
		fprintf(out, "  %-14s %s%-9s%s %s\n", doctor_stamp_names[i],
			colours[doctor->stamps[i].quality],
			doctor_quality_names[doctor->stamps[i].quality], palette->reset,
			doctor->stamps[i].why);
}

static void print_probes(FILE *out, const struct doctor *doctor)
{
	char spec[DOCTOR_SPEC_SIZE];
	bool any = false;

	print_heading(out, "USDT probes, for --entry, --done and --visible");
	for (size_t i = 0; i < doctor->servers.file_count; i++) {
		const char *list = doctor->servers.files[i].sites.usdt_probes;

		if (doctor_file_is_repeat(&doctor->servers, i))
			continue;
		for (int shown = 0; shown < PROBES_SHOWN &&
				    doctor_file_next_probe(&doctor->servers.files[i], &list, spec);
		     shown++) {
			fprintf(out, "  %s\n", TEXT_SAFE(spec));
			any = true;
		}
		if (*list)
			fputs("  and more in that file; --json lists them\n", out);
	}
	if (!any)
		fputs("  none; uprobe:FILE:SYMBOL names a function instead\n", out);
}

static void print_waiters(FILE *out, const struct doctor *doctor)
{
	const struct survey *survey = &doctor->survey;
	bool any = doctor->waiter_count;

	print_heading(out, "Waiting now");
	for (size_t i = 0; i < doctor->waiter_count && i < WAITERS_SHOWN; i++) {
		const struct waiter *waiter = &doctor->waiters[i];

		fprintf(out, "  %7s  %s to %s, %s, %u bytes unread\n",
			TEXT_DURATION(waiter->age_us), waiter->peer,
			TEXT_SAFE(DOCTOR_WHERE(doctor, waiter->listener)),
			waiter->accepted ? "accepted" : "not accepted", waiter->unread_bytes);
	}
	if (doctor->waiter_count > WAITERS_SHOWN)
		fprintf(out, "  and %zu younger\n", doctor->waiter_count - WAITERS_SHOWN);
	for (size_t i = 0; i < survey->listener_count; i++) {
		if (survey->listeners[i].endpoint.port || !survey->listeners[i].queued)
			continue;
		fprintf(out, "  %u not accepted at %s; a unix socket keeps no ages\n",
			survey->listeners[i].queued, TEXT_SAFE(DOCTOR_WHERE(doctor, i)));
		any = true;
	}
	if (!any)
		fputs("  nothing\n", out);
}

static void print_request(FILE *out, const struct doctor *doctor, const struct unanswered *request)
{
	char label[CONTAINER_LABEL_SIZE], address[RECORD_ADDRESS_SIZE];

	container_label(doctor_servers_container(&doctor->servers, request->pid), label);
	fprintf(out, "  %7s  %-8s  %s %d%s%s", TEXT_DURATION(request->age_us),
		doctor_hangs_evidence(request->evidence), TEXT_SAFE(request->process), request->pid,
		*label ? " in " : "", TEXT_SAFE(label));
	if (request->sender.port)
		fprintf(out, ", from %s", endpoint_text(address, &request->sender));
	if (request->peer != SIZE_MAX)
		fprintf(out, ", %s for %s", doctor_hangs_wait_verb(request),
			TEXT_SAFE(doctor->unanswered.peers[request->peer].address));
	if (request->awaits_lock)
		fprintf(out, ", %s for a file's lock", doctor_hangs_wait_verb(request));
	fputs(request->sender_has_left ? ", sender gone\n" : "\n", out);
}

static void print_unanswered(FILE *out, const struct doctor *doctor)
{
	const struct unanswered_look *look = &doctor->unanswered;

	print_heading(out, "Read and not answered");
	for (size_t i = 0; i < look->count && i < WAITERS_SHOWN; i++)
		print_request(out, doctor, &look->list[i]);
	if (look->count > WAITERS_SHOWN)
		fprintf(out, "  and %zu younger\n", look->count - WAITERS_SHOWN);
	if (!look->count)
		fputs("  none found\n", out);
}

/* Breaks a line only at a semicolon, so that each clause stays whole and can be searched for. */
static void print_finding(FILE *out, const struct doctor_finding *finding)
{
	const struct palette *palette = text_palette(out);
	char text[4 * DOCTOR_TEXT_SIZE];
	const char *rest = text_safe(text, sizeof(text), finding->text), *cut;

	fprintf(out, "%s%s%s ", finding->is_problem ? palette->red : palette->yellow,
		finding->is_problem ? "Problem:" : "Note:   ", palette->reset);
	while (strlen(rest) > LINE_WIDTH - strlen("Problem: ") && (cut = strstr(rest, "; "))) {
		fprintf(out, "%.*s;\n         ", (int)(cut - rest), rest);
		rest = cut + strlen("; ");
	}
	fprintf(out, "%s\n", rest);
}

void doctor_print_text(FILE *out, const struct doctor *doctor)
{
	print_host(out, doctor);
	if (doctor->survey.listener_count) {
		print_heading(out, "Listening");
		for (size_t i = 0; i < doctor->survey.listener_count; i++)
			print_listener(out, doctor, i);
		print_servers(out, &doctor->servers);
		print_upstreams(out, &doctor->survey);
		print_stamps(out, doctor);
		print_probes(out, doctor);
		print_waiters(out, doctor);
		print_unanswered(out, doctor);
	}
	fputc('\n', out);
	for (size_t i = 0; i < doctor->findings.count; i++)
		print_finding(out, &doctor->findings.list[i]);
	if (!doctor_findings_have_problem(&doctor->findings))
		fputs(doctor->unanswered.count || doctor->unanswered.query_count
			      ? "No problem is established, but something may be hanging.\n"
			      : "No problem found.\n",
		      out);
}
