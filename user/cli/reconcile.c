#include <strings.h>

#include "base/time.h"
#include "cli/read_flags.h"
#include "sheet/sheet.h"
#include "view/terminal/reconcile.h"

#define DEFAULT_LATE_US (5 * SECOND_US)

enum column {
	EVENT_ID,
	SENT_AT,
	PAID_AT,
	STATUS,
	UPDATED_AT,
	VISIBLE_AT,
	COLUMN_COUNT
};

static const char *const column_names[COLUMN_COUNT] = {"event_id", "sent_at",	 "paid_at",
						       "status",   "updated_at", "visible_at"};

struct headers {
	const char *of[COLUMN_COUNT];
	const char *order_id; /* a second event_id, for the orders */
};

struct options {
	const char *deliveries, *orders, *since, *until;
	int64_t late_us;
	struct headers headers;
	struct zone *zone;
	enum date_order order;
	bool all, csv, json;
};

static const char *set_column(void *field, const char *value)
{
	struct headers *headers = field;
	size_t length = strcspn(value, "=");

	for (int i = 0; value[length] && value[length + 1] && i < COLUMN_COUNT; i++) {
		if (strncasecmp(value, column_names[i], length) != 0 || column_names[i][length])
			continue;
		*(i == EVENT_ID && headers->of[i] ? &headers->order_id : &headers->of[i]) =
			value + length + 1;
		return NULL;
	}
	return "NAME=HEADER, where NAME is event_id, sent_at, paid_at, status, updated_at or "
	       "visible_at";
}

static const char *set_date_order(void *field, const char *value)
{
	bool day_first = !strcasecmp(value, "dmy");

	*(enum date_order *)field = day_first ? DATE_ORDER_DAY_FIRST : DATE_ORDER_MONTH_FIRST;
	return day_first || !strcasecmp(value, "mdy") ? NULL : "dmy or mdy";
}

static const struct cli_flag flags[] = {
	{"deliveries", "CSV", "the gateway's log: event_id, sent_at, and maybe paid_at, status",
	 cli_set_text, offsetof(struct options, deliveries)},
	{"orders", "CSV", "the shop's orders: event_id, updated_at, and maybe visible_at",
	 cli_set_text, offsetof(struct options, orders)},
	{"late", "DURATION", "what counts as late (default: 5s)", cli_set_duration,
	 offsetof(struct options, late_us)},
	{"column", "NAME=HEADER", "a column's header, if it is not NAME (repeatable)", set_column,
	 offsetof(struct options, headers)},
	{"zone", "TZ", "the zone of times that name none, and of the output", cli_set_zone,
	 offsetof(struct options, zone)},
	{"date-order", "dmy|mdy", "how to read 01/02/2026, if no other date shows it",
	 set_date_order, offsetof(struct options, order)},
	{"since", "TIME", "only events from then on: a time, or an age such as 2h", cli_set_text,
	 offsetof(struct options, since)},
	{"until", "TIME", "only events before then", cli_set_text, offsetof(struct options, until)},
	{"all", NULL, "also list the events that were on time or not covered", cli_set_switch,
	 offsetof(struct options, all)},
	{"csv", NULL, "print CSV, a row for each attempt", cli_set_switch,
	 offsetof(struct options, csv)},
	{"json", NULL, "print JSON", cli_set_switch, offsetof(struct options, json)},
	{0},
};

/* A column that the user has named must be there. */
static struct sheet_column column(const struct options *options, enum column index)
{
	const char *header = options->headers.of[index];
	bool optional = index == PAID_AT || index == STATUS || index == VISIBLE_AT;

	return (struct sheet_column){column_names[index], header, header || !optional,
				     index != EVENT_ID && index != STATUS};
}

static void add_send(void *ledger, const struct sheet_values *row)
{
	ledger_add_send(ledger, row->texts[0], row->times[1], row->times[2], row->texts[3]);
}

static void add_order(void *ledger, const struct sheet_values *row)
{
	ledger_add_order(ledger, row->texts[0],
			 row->times[2] != NUMBER_NULL ? row->times[2] : row->times[1]);
}

static bool fill(struct ledger *ledger, struct store *store, const struct options *options)
{
	struct sheet_request deliveries = {
		.path = options->deliveries,
		.columns = {column(options, EVENT_ID), column(options, SENT_AT),
			    column(options, PAID_AT), column(options, STATUS)},
		.zone = options->zone,
		.order = options->order,
		.complain = cli_warn};
	struct sheet_request orders = {.path = options->orders,
				       .columns = {column(options, EVENT_ID),
						   column(options, UPDATED_AT),
						   column(options, VISIBLE_AT)},
				       .zone = options->zone,
				       .order = options->order,
				       .keeps_rows_without_time = true,
				       .complain = cli_warn};
	struct store_query query = {
		.types = STORE_TYPE(RECORD_CALLBACK) | STORE_TYPE(RECORD_CLOCK) |
			 STORE_TYPE(RECORD_LOSS) | STORE_TYPE(RECORD_UNSEEN),
		.fields = FIELDS_ALL & ~(FIELDS_HOPS | FIELDS_HANDLER | FIELDS_LAGS)};
	int64_t order_resolution_us = 1;

	if (options->headers.order_id)
		orders.columns[0].header = options->headers.order_id;
	if (!sheet_read(&deliveries, add_send, ledger, &ledger->sent_resolution_us) ||
	    !store_scan(store, &query, ledger_add_record, ledger) ||
	    (options->orders && !sheet_read(&orders, add_order, ledger, &order_resolution_us)))
		return false;
	if (ledger->sent_resolution_us > SECOND_US || order_resolution_us > SECOND_US)
		cli_warn("warning: the times in %s have no seconds, so a delay of up to a minute "
			 "can go unseen; use the original export",
			 order_resolution_us > SECOND_US ? options->orders : options->deliveries);
	ledger->coverage = store_coverage(store, &ledger->coverage_count);
	ledger_settle(ledger);
	return true;
}

/* Results that are more likely a mistake in the input than an outage. */
static void warn_of_doubts(const struct ledger *ledger)
{
	const int64_t *counts = ledger->counts;
	int64_t matched =
		counts[LEDGER_LATE] + counts[LEDGER_APPLIED_LATE] + counts[LEDGER_ON_TIME];
	int64_t missing = counts[LEDGER_LOST] + counts[LEDGER_NOT_COVERED];

	if (!matched && !missing)
		cli_warn("warning: the gateway's log lists no event to check");
	if (!matched && missing && counts[LEDGER_UNEXPECTED])
		cli_warn("warning: no id in the log was recorded; check that its event_id column "
			 "holds the id that callbacks carry");
	if (ledger->without_id && counts[LEDGER_LOST])
		cli_warn(
			"warning: %lld recorded requests have no event id, and a lost event may be "
			"among them; see trace --id",
			(long long)ledger->without_id);
	if (ledger->unreadable && counts[LEDGER_LOST])
		cli_warn(
			"warning: some traffic could not be read, and a lost event may be in it; see "
			"hooklag doctor");
	if (ledger->shortened)
		cli_warn(
			"warning: %lld ids in the log match recorded ones but for leading zeros, which "
			"a spreadsheet drops; use the original export",
			(long long)ledger->shortened);
	if (ledger->early)
		cli_warn("warning: %lld events arrived before they were sent; check --zone, and "
			 "hooklag clock",
			 (long long)ledger->early);
}

static int reconcile(struct store *store, const struct store_query *range,
		     const struct options *options)
{
	struct ledger ledger = {.late_us = options->late_us,
				.since_at = range->since_at,
				.until_at = range->until_at,
				.has_orders = options->orders};
	int status = CLI_CANNOT_RUN;

	if (fill(&ledger, store, options)) {
		if (options->json)
			evidence_print_json(stdout, &ledger);
		else if (options->csv)
			evidence_print_csv(stdout, &ledger, options->zone);
		else
			evidence_print(stdout, &ledger, options->zone, options->all);
		fflush(stdout);
		warn_of_doubts(&ledger);
		status = ledger.events && ledger.events->state < LEDGER_NOT_COVERED
				 ? CLI_FOUND_PROBLEM
				 : CLI_DONE;
	}
	ledger_clear(&ledger);
	return status;
}

static int run(int argc, char **argv)
{
	struct options options = {.late_us = DEFAULT_LATE_US};
	int first = cli_parse(&cli_reconcile, argc, argv, &options);
	struct store_query range = {0};
	struct store *store = NULL;

	if (!options.deliveries)
		cli_warn("reconcile needs --deliveries CSV, the gateway's log of what it sent");
	else if (options.csv && options.json)
		cli_warn("--csv and --json do not combine; choose one");
	else if (cli_read_range(options.since, options.until, options.zone, &range))
		store = cli_open_store(argc, argv, first);

	int status = store ? reconcile(store, &range, &options) : CLI_CANNOT_RUN;

	store_close(store);
	zone_free(options.zone);
	return status;
}

const struct cli_command cli_reconcile = {
	.name = "reconcile",
	.usage = "--deliveries CSV [FLAGS] FILE...",
	.summary = "Set the gateway's delivery log against what arrived: late, lost, applied late",
	.flags = flags,
	.examples =
		"  hooklag reconcile --deliveries gateway.csv web-1.db web-2.db\n"
		"  hooklag reconcile --deliveries gateway.csv --orders orders.csv callbacks.db\n"
		"  hooklag reconcile --deliveries gateway.csv --zone Asia/Manila \\\n"
		"      --column 'event_id=Webhook ID' --csv callbacks.db > evidence.csv\n",
	.run = run,
};
