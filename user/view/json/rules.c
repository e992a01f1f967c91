#include "view/json/rules.h"

#include "base/json.h"

static void write_alert(void *context, const struct rules_alert *alert)
{
	struct json *json = context;

	json_object(json, NULL);
	json_text(json, "alert", alert->name);
	json_text(json, "expr", alert->expr);
	json_text(json, "for", alert->hold);
	json_object(json, "labels");
	if (alert->label)
		json_text(json, alert->label, alert->label_value);
	json_text(json, "severity", alert->severity);
	json_end(json);
	json_object(json, "annotations");
	json_text(json, "summary", alert->summary);
	if (alert->threshold)
		json_text(json, "threshold", alert->threshold);
	json_text(json, "description", alert->description);
	json_end(json);
	json_end(json);
}

void rules_print_json(FILE *out, const struct rules_baseline *baseline,
		      const struct rules_options *options)
{
	struct json *json = json_open(out);

	json_object(json, NULL);
	json_array(json, "groups");
	json_object(json, NULL);
	json_text(json, "name", "hooklag");
	json_array(json, "rules");
	rules_visit(baseline, options, write_alert, json);
	json_close(json);
}
