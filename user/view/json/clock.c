#include "view/json/clock.h"

#include "base/json.h"
#include "record/json.h"
#include "record/names.h"

void clocks_print_local_json(FILE *out, const struct record *record)
{
	char line[RECORD_JSON_MAX];

	fwrite(line, 1, record_to_json(record, line), out);
}

void clocks_print_hosts_json(FILE *out, const struct host_clock *hosts, size_t count,
			     const struct report_scope *scope)
{
	struct json *json = json_open(out);

	json_object(json, NULL);
	report_scope_write(json, scope);
	json_array(json, "hosts");
	for (const struct host_clock *host = hosts; host < hosts + count; host++) {
		json_object(json, NULL);
		json_text(json, "host", host->host);
		json_text(json, "state", clock_state_names[host->state]);
		json_ms(json, "offset_ms", host->offset_us);
		json_text(json, "offset_source", host->offset_source);
		json_ms(json, "min_lag_ms", host->min_lag_us);
		json_integer(json, "callbacks", host->callbacks);
		json_integer(json, "steps", host->steps);
		json_ms(json, "largest_step_ms", host->largest_step_us);
		json_ms(json, "zone_offset_ms", host->zone_offset_us);
		json_end(json);
	}
	json_close(json);
}
