#include "view/json/doctor.h"

#include <sys/utsname.h>

#include "attach/requirements.h"
#include "base/json.h"
#include "doctor/hangs.h"
#include "doctor/hops.h"
#include "record/names.h"

static void put_checks(struct json *json, const struct doctor_findings *findings)
{
	json_object(json, "checks");
	for (const struct requirement *check = requirements; check->name; check++)
		json_bool(json, check->name, !doctor_findings_have(findings, check->name));
	/* This released field says that no uretprobe can harm the receiver. hooklag places none. */
	json_bool(json, "uretprobes", true);
	json_end(json);
}

static void put_container(struct json *json, const struct container *container)
{
	json_text(json, "container", *container->name ? container->name : NULL);
	json_text(json, "container_id", *container->id ? container->id : NULL);
	json_text(json, "pod", *container->pod ? container->pod : NULL);
	json_text(json, "pod_namespace",
		  *container->pod_namespace ? container->pod_namespace : NULL);
}

static void put_listeners(struct json *json, const struct doctor *doctor)
{
	const struct survey *survey = &doctor->survey;

	json_array(json, "listeners");
	for (size_t i = 0; i < survey->listener_count; i++) {
		const struct survey_listener *listener = &survey->listeners[i];

		json_object(json, NULL);
		json_text(json, "address", listener->address);
		json_text(json, "place",
			  doctor_place_names[listener->is_edge ? PLACE_EDGE : PLACE_BEHIND]);
		json_integer(json, "pid", listener->pid ? listener->pid : NUMBER_NULL);
		json_integer(json, "queued", listener->queued);
		json_integer(json, "backlog", listener->backlog);
		put_container(json, &doctor->containers[i]);
		json_end(json);
	}
	json_end(json);
}

static void put_servers(struct json *json, const struct doctor_servers *servers)
{
	json_array(json, "processes");
	for (size_t i = 0; i < servers->count; i++) {
		const struct doctor_server *server = &servers->list[i];

		json_object(json, NULL);
		json_text(json, "name", server->name);
		json_text(json, "role", role_names[server->role]);
		json_bool(json, "role_by_request", server->has_role_by_request);
		json_text(json, "place", doctor_place_names[server->place]);
		json_array(json, "pids");
		for (size_t p = 0; p < server->pid_count; p++)
			json_integer(json, NULL, server->pids[p]);
		json_end(json);
		json_text(json, "tls_file", server->tls_file ? server->tls_file->path : NULL);
		json_text(json, "tls_unreadable", server->unreadable_tls);
		json_bool(json, "io_uring", server->uses_io_uring);
		put_container(json, &server->container);
		json_end(json);
	}
	json_end(json);
}

static void put_upstreams(struct json *json, const struct survey *survey)
{
	json_array(json, "upstreams");
	for (size_t i = 0; i < survey->hop_count; i++) {
		const struct survey_hop *hop = &survey->hops[i];

		json_object(json, NULL);
		json_text(json, "proxy", hop->proxy);
		json_text(json, "address", *hop->address ? hop->address : NULL);
		json_text(json, "protocol", doctor_protocol_names[hop->protocol]);
		json_text(json, "outlook", doctor_hop_outlook(hop));
		json_text(json, "configured_at", *hop->place ? hop->place : NULL);
		json_end(json);
	}
	json_end(json);
}

static void put_stamps(struct json *json, const struct doctor_stamp stamps[STAMP_COUNT])
{
	json_object(json, "stamps");
	for (size_t i = 0; i < STAMP_COUNT; i++) {
		json_object(json, doctor_stamp_names[i]);
		json_text(json, "quality", doctor_quality_names[stamps[i].quality]);
		json_text(json, "why", stamps[i].why);
		json_end(json);
	}
	json_end(json);
}

static void put_usdt(struct json *json, const struct doctor_servers *servers)
{
	char spec[DOCTOR_SPEC_SIZE];

	json_array(json, "usdt");
	for (size_t i = 0; i < servers->file_count; i++) {
		const char *rest = servers->files[i].sites.usdt_probes;

		if (doctor_file_is_repeat(servers, i))
			continue;
		while (doctor_file_next_probe(&servers->files[i], &rest, spec))
			json_text(json, NULL, spec);
	}
	json_end(json);
}

static void put_waiters(struct json *json, const struct doctor *doctor)
{
	json_array(json, "waiting");
	for (size_t i = 0; i < doctor->waiter_count; i++) {
		const struct waiter *waiter = &doctor->waiters[i];

		json_object(json, NULL);
		json_text(json, "listener", doctor->survey.listeners[waiter->listener].address);
		json_text(json, "peer", waiter->peer);
		json_text(json, "state", waiter->accepted ? "unread" : "not_accepted");
		json_ms(json, "age_ms", waiter->age_us);
		json_integer(json, "unread_bytes", waiter->unread_bytes);
		put_container(json, &doctor->containers[waiter->listener]);
		json_end(json);
	}
	json_end(json);
}

static void put_awaited(struct json *json, const struct unanswered_look *look,
			const struct unanswered *request)
{
	static const struct awaited none;
	const struct awaited *peer =
		request->peer == SIZE_MAX ? &none : &look->peers[request->peer];

	json_text(json, "downstream_peer", *peer->address ? peer->address : NULL);
	json_text(json, "downstream_service", service_names[peer->service]);
	json_text(json, "downstream_process", *peer->process ? peer->process : NULL);
	json_text(json, "downstream_evidence",
		  peer == &none ? NULL : doctor_hangs_evidence(request->wait_evidence));
	json_bool(json, "file_lock", request->awaits_lock);
}

static void put_unanswered(struct json *json, const struct doctor *doctor)
{
	const struct unanswered_look *look = &doctor->unanswered;
	char sender[RECORD_ADDRESS_SIZE];

	json_array(json, "unanswered");
	for (size_t i = 0; i < look->count; i++) {
		const struct unanswered *request = &look->list[i];

		json_object(json, NULL);
		json_text(json, "listener",
			  request->listener == SIZE_MAX
				  ? NULL
				  : doctor->survey.listeners[request->listener].address);
		json_text(json, "peer",
			  request->sender.port ? endpoint_text(sender, &request->sender) : NULL);
		json_text(json, "process", request->process);
		json_integer(json, "pid", request->pid);
		json_ms(json, "age_ms", request->age_us);
		json_text(json, "evidence", doctor_hangs_evidence(request->evidence));
		json_bool(json, "sender_left", request->sender_has_left);
		put_awaited(json, look, request);
		put_container(json, doctor_servers_container(&doctor->servers, request->pid));
		json_end(json);
	}
	json_end(json);
}

static void put_findings(struct json *json, const char *key, const struct doctor_findings *findings,
			 bool is_problem)
{
	json_array(json, key);
	for (size_t i = 0; i < findings->count; i++) {
		if (findings->list[i].is_problem != is_problem)
			continue;
		json_object(json, NULL);
		json_text(json, "code", findings->list[i].code);
		json_text(json, "text", findings->list[i].text);
		json_end(json);
	}
	json_end(json);
}

void doctor_print_json(FILE *out, const struct doctor *doctor)
{
	struct json *json = json_open(out);
	struct utsname host;

	uname(&host);
	json_object(json, NULL);
	json_integer(json, "v", RECORD_VERSION);
	json_bool(json, "ok", !doctor_findings_have_problem(&doctor->findings));
	json_text(json, "kernel", host.release);
	put_checks(json, &doctor->findings);
	put_listeners(json, doctor);
	put_servers(json, &doctor->servers);
	put_upstreams(json, &doctor->survey);
	put_stamps(json, doctor->stamps);
	put_usdt(json, &doctor->servers);
	put_waiters(json, doctor);
	put_unanswered(json, doctor);
	put_findings(json, "problems", &doctor->findings, DOCTOR_PROBLEM);
	put_findings(json, "notes", &doctor->findings, DOCTOR_NOTE);
	json_close(json);
}
