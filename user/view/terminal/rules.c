#include "view/terminal/rules.h"

#include <inttypes.h>
#include <string.h>

#include "base/json.h"

#define RULE_INDENT 8
#define INNER_INDENT 10

/* A JSON string is a YAML one too, so the JSON writer does the quoting. */
static void print_member(FILE *out, int indent, const char *key, const char *text)
{
	fprintf(out, "%*s%s: ", indent, "", key);

	struct json *json = json_open(out);

	json_text(json, NULL, text);
	json_close(json);
}

static void print_block(FILE *out, const char *key, const char *lines)
{
	fprintf(out, "%*s%s: |\n", RULE_INDENT, "", key);
	while (*lines) {
		int length = (int)strcspn(lines, "\n");

		fprintf(out, "%*s%.*s\n", INNER_INDENT, "", length, lines);
		lines += length + (lines[length] == '\n');
	}
}

static void print_alert(void *context, const struct rules_alert *alert)
{
	FILE *out = context;

	fprintf(out, "\n      - alert: %s\n", alert->name);
	print_block(out, "expr", alert->expr);
	print_member(out, RULE_INDENT, "for", alert->hold);
	fprintf(out, "%*slabels:\n", RULE_INDENT, "");
	if (alert->label)
		print_member(out, INNER_INDENT, alert->label, alert->label_value);
	print_member(out, INNER_INDENT, "severity", alert->severity);
	fprintf(out, "%*sannotations:\n", RULE_INDENT, "");
	print_member(out, INNER_INDENT, "summary", alert->summary);
	if (alert->threshold)
		print_member(out, INNER_INDENT, "threshold", alert->threshold);
	print_member(out, INNER_INDENT, "description", alert->description);
}

void rules_print_yaml(FILE *out, const struct rules_baseline *baseline,
		      const struct rules_options *options)
{
	fprintf(out,
		"# Written by hooklag rules, from a baseline of %" PRIu64 " callbacks.\n"
		"groups:\n  - name: hooklag\n    rules:",
		baseline->callbacks);
	rules_visit(baseline, options, print_alert, out);
}
