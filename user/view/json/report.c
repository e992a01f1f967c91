#include "view/json/report.h"

#include "base/json.h"
#include "record/names.h"

static void write_set(struct json *json, const char *key, const struct percentiles *set)
{
	json_object(json, key);
	json_integer(json, "count", (int64_t)set->count);
	for (size_t i = 0; i < GROUP_RANK_COUNT; i++)
		json_ms(json, group_ranks[i].name, percentiles_at(set, group_ranks[i].percent));
	json_end(json);
}

static void write_sets(struct json *json, const char *key, const char *const *names,
		       const struct percentiles *sets, size_t count)
{
	json_object(json, key);
	for (size_t i = 0; i < count; i++)
		write_set(json, names[i], &sets[i]);
	json_end(json);
}

static void write_waits(struct json *json, const struct wait_rows *waits)
{
	json_array(json, "waits");
	for (const struct wait_row *row = waits->first; row; row = row->next) {
		json_object(json, NULL);
		json_text(json, "kind", holdup_names[row->holdup]);
		json_text(json, "name", row->name);
		json_text(json, "evidence", evidence_names[row->evidence]);
		write_set(json, "ms", &row->times);
		json_end(json);
	}
	json_end(json);
}

static struct json *document(struct report_json *view)
{
	if (!view->json) {
		view->json = json_open(view->out);
		json_object(view->json, NULL);
		json_array(view->json, "groups");
	}
	return view->json;
}

void report_print_json(void *context, const struct groups *groups)
{
	struct json *json = document(context);

	for (const struct group *group = groups->all; group; group = group->hh.next) {
		json_object(json, NULL);
		json_text(json, "key", group->key);
		json_integer(json, "count", group->count);
		write_set(json, "total_ms", &group->total);
		write_sets(json, "ms", segment_names, group->segments, SEGMENT_COUNT);
		write_sets(json, "lag_ms", lag_names, group->lags, LAG_COUNT);
		write_waits(json, &group->waits);
		json_end(json);
	}
}

void report_finish_json(struct report_json *view, const struct report_scope *scope)
{
	struct json *json = document(view);

	json_end(json);
	report_scope_write(json, scope);
	json_close(json);
}
