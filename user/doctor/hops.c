#include "doctor/hops.h"

#include <string.h>

#include "base/array.h"

#define NOTES_MAX 8

const char *const doctor_protocol_names[] = {
	[UPSTREAM_UNKNOWN] = NULL,  [UPSTREAM_HTTP] = "HTTP",	[UPSTREAM_FASTCGI] = "FastCGI",
	[UPSTREAM_UWSGI] = "uwsgi", [UPSTREAM_AJP] = "AJP",	[UPSTREAM_TLS] = "TLS",
	[UPSTREAM_SCGI] = "SCGI",   [UPSTREAM_OTHER] = "other", [UPSTREAM_BYTES] = "TCP",
};
ARRAY_COVERS(doctor_protocol_names, UPSTREAM_PROTOCOL_COUNT);

const char *doctor_hop_outlook(const struct survey_hop *hop)
{
	if (hop->state == HOP_IS_UNKNOWN)
		return NULL;
	if (hop->state == HOP_HAS_NO_LISTENER)
		return "refused";
	if (hop->state == HOP_IS_ELSEWHERE || hop->protocol == UPSTREAM_BYTES)
		return "remote";
	/* A connection shows no protocol. */
	if (!hop->protocol)
		return NULL;
	return hop->protocol >= UPSTREAM_TLS ? "timed" : "followed";
}

/* The address's port, or "N" for a unix socket. */
static const char *port_of(const struct survey_hop *hop)
{
	return strncmp(hop->address, "unix:", 5) ? strrchr(hop->address, ':') + 1 : "N";
}

static void judge_local(const struct survey_hop *hop, struct doctor_findings *findings)
{
	if (hop->protocol == UPSTREAM_BYTES)
		doctor_findings_add(
			findings, DOCTOR_NOTE, "hop_passes_bytes",
			"%s hands connections on to %s, and reads no request; any TLS that it does not end cannot be read here; for paths, ids and the app's times, run hooklag trace --port %s",
			hop->proxy, hop->address, port_of(hop));
	else if (hop->protocol == UPSTREAM_TLS)
		doctor_findings_add(
			findings, DOCTOR_NOTE, "hop_over_tls",
			"%s calls %s over TLS, which hooklag does not read on that side; its queue and handler are timed from the bytes' times alone, unless it speaks HTTP/2; to see inside, run hooklag trace --port %s, or call it by plain HTTP",
			hop->proxy, hop->address, port_of(hop));
	else if (hop->protocol == UPSTREAM_SCGI || hop->protocol == UPSTREAM_OTHER)
		doctor_findings_add(
			findings, DOCTOR_NOTE, "hop_opaque",
			"%s calls %s in %s, which hooklag does not read; its queue and handler are timed from the bytes' times alone, with no status; to have it followed, call it by HTTP, FastCGI, uwsgi or AJP",
			hop->proxy, hop->address,
			hop->protocol == UPSTREAM_SCGI ? "SCGI" : "a protocol");
}

static void judge_hop(const struct survey_hop *hop, struct doctor_findings *findings)
{
	if (hop->state == HOP_IS_HERE)
		judge_local(hop, findings);
	else if (hop->state == HOP_IS_ELSEWHERE)
		doctor_findings_add(
			findings, DOCTOR_NOTE, "hop_elsewhere",
			"%s calls %s, which is no address of this host; all that happens there shows as one time, `remote`; to see inside, run hooklag trace --port %s --db FILE on that host, and give diagnose both files",
			hop->proxy, hop->address, port_of(hop));
	else if (hop->state == HOP_HAS_NO_LISTENER)
		doctor_findings_add(
			findings, DOCTOR_NOTE, "hop_not_listening",
			"nothing listens at %s%sthe upstream that %s has at %s; unless a NAT rule leads on from there, each try of it is refused; start that server, or correct the address",
			hop->address, *hop->address ? ", " : "", hop->proxy, hop->place);
	else
		doctor_findings_add(
			findings, DOCTOR_NOTE, "path_unknown",
			"cannot tell where %s passes requests at %s; it takes a variable, DNS or another file to say; trace follows each request wherever it goes on this host, and names its hops",
			hop->proxy, hop->place);
}

static void judge_proxy(const struct survey_process *process, struct doctor_findings *findings)
{
	if (process->use == PROXY_UNREAD)
		doctor_findings_add(
			findings, DOCTOR_NOTE, "path_unknown",
			"cannot tell all that %s passes requests to, as its configuration could not be read; trace follows each request wherever it goes on this host, and names its hops",
			process->name);
	if (process->is_either && process->use > PROXY_PASSES_NONE)
		doctor_findings_add(
			findings, DOCTOR_NOTE, "role_by_request",
			"%s can both run an app and pass requests on, and only a request shows which it does; trace gives each request its own role; --role %s=proxy or =app gives all the same",
			process->name, process->name);
}

void doctor_hops_judge(const struct survey *survey, struct doctor_findings *findings)
{
	size_t before = findings->count, left_out = 0;

	for (size_t i = 0; i < survey->hop_count; i++) {
		const char *outlook = doctor_hop_outlook(&survey->hops[i]);

		if (findings->count - before < NOTES_MAX)
			judge_hop(&survey->hops[i], findings);
		else
			left_out +=
				outlook ? strcmp(outlook, "followed") != 0 : !survey->hops[i].state;
	}
	if (left_out)
		doctor_findings_add(findings, DOCTOR_NOTE, "more_hops",
				    "%zu further upstreams are not followed; --json lists them",
				    left_out);
	for (size_t i = 0; i < survey->process_count; i++)
		judge_proxy(&survey->processes[i], findings);
}
