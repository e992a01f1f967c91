#include "view/json/reach.h"

#include "base/json.h"

void reach_print_json(FILE *out, const struct reach_result *result)
{
	const struct reach_sample *sample = &result->sample;
	struct json *json = json_open(out);

	json_object(json, NULL);
	json_time(json, "at", result->at);
	json_integer(json, "status", sample->status);
	json_text(json, "address", result->address);
	if (sample->chain_ok == TRUTH_NULL)
		json_null(json, "chain_ok");
	else
		json_bool(json, "chain_ok", sample->chain_ok == TRUTH_TRUE);
	for (int phase = 0; phase < REACH_PHASE_COUNT; phase++) {
		char key[32];

		snprintf(key, sizeof(key), "%s_ms", reach_phase_names[phase]);
		json_ms(json, key, sample->phase_us[phase]);
	}
	json_ms(json, "total_ms", sample->total_us);
	json_text(json, "problem", result->problem);
	json_text(json, "error", result->error);
	json_close(json);
}
