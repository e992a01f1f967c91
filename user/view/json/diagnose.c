#include "view/json/diagnose.h"

#include "base/json.h"

static void write_finding(struct json *json, const struct finding *finding)
{
	json_object(json, NULL);
	json_text(json, "cause", cause_name(finding->cause));
	json_text(json, "host", finding->host);
	json_text(json, "container", finding->container.name);
	json_text(json, "container_id", finding->container.id);
	json_text(json, "pod", finding->container.pod);
	json_text(json, "pod_namespace", finding->container.pod_namespace);
	json_integer(json, "callbacks", finding->callbacks);
	json_text(json, "evidence", finding->evidence);
	json_text(json, "next", finding->next);
	json_text(json, "confidence", confidence_name(finding->confidence));
	json_ms(json, "delay_ms", finding->delay_us);
	json_ms(json, "offset_ms", finding->offset_us);
	json_time(json, "first_at", finding->first_at);
	json_time(json, "last_at", finding->last_at);
	json_array(json, "periods");
	for (size_t i = 0; i < finding->period_count; i++) {
		json_object(json, NULL);
		json_time(json, "from_at", finding->periods[i].from_at);
		json_time(json, "to_at", finding->periods[i].to_at);
		json_end(json);
	}
	json_end(json);
	json_end(json);
}

void verdict_print_json(FILE *out, const struct verdict *verdict)
{
	struct json *json = json_open(out);

	json_object(json, NULL);
	json_text(json, "verdict", cause_name(verdict->findings[0].cause));
	json_text(json, "confidence", confidence_name(verdict->findings[0].confidence));
	json_integer(json, "callbacks", verdict->callbacks);
	json_integer(json, "other_requests", verdict->other_requests);
	json_text(json, "scope", scope_name(verdict->scope));
	json_array(json, "findings");
	for (size_t i = 0; i < verdict->finding_count; i++)
		write_finding(json, &verdict->findings[i]);
	json_end(json);
	json_array(json, "warnings");
	for (size_t i = 0; i < verdict->warning_count; i++)
		json_text(json, NULL, verdict->warnings[i]);
	json_close(json);
}
