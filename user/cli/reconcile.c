#include <strings.h>

#include "base/time.h"
#include "cli/read_flags.h"
#include "reconcile/inputs.h"
#include "reconcile/warnings.h"
#include "view/json/reconcile.h"
#include "view/terminal/reconcile.h"
#include "view/terminal/reconcile_csv.h"

#define DEFAULT_LATE_US (5 * SECOND_US)

struct options {
	struct store_selection selection;
	struct reconcile_inputs inputs;
	const char *since, *until;
	int64_t late_us;
	bool all, csv, json;
};

static const char *set_column(void *field, const char *value)
{
	struct bill_options *options = field;
	size_t length = strcspn(value, "=");

	if (value[length] && value[length + 1] &&
	    bill_set_header(options, value, length, value + length + 1))
		return NULL;
	return "NAME=HEADER, where NAME is event_id, payment_id, order_id, sent_at, paid_at, status, updated_at or "
	       "visible_at";
}

static const char *set_date_order(void *field, const char *value)
{
	bool day_first = !strcasecmp(value, "dmy");

	*(enum date_order *)field = day_first ? DATE_ORDER_DAY_FIRST : DATE_ORDER_MONTH_FIRST;
	return day_first || !strcasecmp(value, "mdy") ? NULL : "dmy or mdy";
}

static const struct cli_flag flags[] = {
	{"deliveries", "FILE", "the gateway's bill or log as downloaded: CSV, JSON or .xlsx",
	 cli_set_text, offsetof(struct options, inputs.deliveries)},
	{"orders", "FILE", "the shop's orders: any id, updated_at, and maybe visible_at",
	 cli_set_text, offsetof(struct options, inputs.orders)},
	{"late", "DURATION", "what counts as late (default: 5s)", cli_set_duration,
	 offsetof(struct options, late_us)},
	{"column", "NAME=HEADER", "a column's header, if it is not NAME (repeatable)", set_column,
	 offsetof(struct options, inputs.options)},
	{"zone", "TZ", "the zone of times that name none, and of the output", cli_set_zone,
	 offsetof(struct options, inputs.options.zone)},
	{"date-order", "dmy|mdy", "how to read 01/02/2026, if no other date shows it",
	 set_date_order, offsetof(struct options, inputs.options.order)},
	{"since", "TIME", "only events from then on: a time, or an age such as 2h", cli_set_text,
	 offsetof(struct options, since)},
	{"until", "TIME", "only events before then", cli_set_text, offsetof(struct options, until)},
	CLI_SELECTION_FLAGS,
	{"all", NULL, "also list the events that were on time or not covered", cli_set_switch,
	 offsetof(struct options, all)},
	{"csv", NULL, "print CSV, a row for each attempt", cli_set_switch,
	 offsetof(struct options, csv)},
	{"json", NULL, "print JSON", cli_set_switch, offsetof(struct options, json)},
	{0},
};

static void print(const struct reconciliation *reconciliation, const struct options *options)
{
	if (options->json)
		reconcile_print_json(stdout, reconciliation);
	else if (options->csv)
		reconcile_print_csv(stdout, reconciliation, options->inputs.options.zone);
	else
		reconcile_print(stdout, reconciliation, options->inputs.options.zone, options->all);
	fflush(stdout);
}

static int reconcile(struct store *store, const struct store_query *range,
		     const struct options *options)
{
	struct reconciliation reconciliation = {.late_us = options->late_us,
						.since_at = range->since_at,
						.until_at = range->until_at};
	int status = CLI_CANNOT_RUN;

	if (reconcile_read_inputs(&reconciliation, &options->inputs, &options->selection, store)) {
		print(&reconciliation, options);
		/* The output itself is for the provider, who has no use for this. */
		if (!options->json && *REPORT_SCOPE_NOTE(&reconciliation.scope))
			cli_warn("%s", REPORT_SCOPE_NOTE(&reconciliation.scope));
		reconcile_warn(&reconciliation, cli_warn);
		status = reconcile_found_problem(&reconciliation) ? CLI_FOUND_PROBLEM : CLI_DONE;
	}
	reconcile_clear(&reconciliation);
	return status;
}

static int run(int argc, char **argv)
{
	struct options options = {.late_us = DEFAULT_LATE_US, .inputs.options.complain = cli_warn};
	int first = cli_parse(&cli_reconcile, argc, argv, &options);
	struct store_query range = {0};
	struct store *store = NULL;

	if (!options.inputs.deliveries && !options.inputs.orders)
		cli_warn(
			"reconcile needs --deliveries, the gateway's bill or log, or --orders, the shop's orders");
	else if (options.csv && options.json)
		cli_warn("--csv and --json do not combine; choose one");
	else if (cli_read_range(options.since, options.until, options.inputs.options.zone, &range))
		store = cli_open_whole_store(argv + first, argc - first, &options.selection);

	int status = store ? reconcile(store, &range, &options) : CLI_CANNOT_RUN;

	cli_close_store(store);
	zone_free(options.inputs.options.zone);
	return status;
}

const struct cli_command cli_reconcile = {
	.name = "reconcile",
	.usage = "[--deliveries FILE] [--orders FILE] [FLAGS] FILE...",
	.summary = "Set a gateway's bill or log against what arrived: late, lost, applied late",
	.flags = flags,
	.examples =
		"  hooklag reconcile --deliveries alipay-bill.csv web-1.db web-2.db\n"
		"  hooklag reconcile --orders orders.csv callbacks.db\n"
		"  hooklag reconcile --deliveries gateway.csv --orders orders.csv callbacks.db\n"
		"  hooklag reconcile --deliveries gateway.csv --zone Asia/Manila \\\n"
		"      --column 'event_id=Webhook ID' --csv callbacks.db > attempts.csv\n",
	.run = run,
};
