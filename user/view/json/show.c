#include "view/json/show.h"

#include "base/json.h"
#include "record/json.h"

void show_print_json(FILE *out, const struct report_event *event)
{
	struct json *json = json_open(out);
	char line[RECORD_JSON_MAX];

	json_object(json, NULL);
	json_text(json, "event_id", event->id);
	json_array(json, "attempts");
	for (size_t i = 0; i < event->count; i++) {
		size_t length = record_to_json(&event->attempts[i], line);

		json_verbatim(json, NULL, line, length - 1); /* without the newline */
	}
	json_close(json);
}
