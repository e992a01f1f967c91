#include "reconcile/inputs.h"

#include <strings.h>

#include "base/array.h"
#include "base/time.h"
#include "sheet/sheet.h"

static const struct sheet_column columns[] = {
	[RECONCILE_EVENT_ID] = {.name = "event_id", .required = true},
	[RECONCILE_SENT_AT] = {.name = "sent_at", .required = true, .is_time = true},
	[RECONCILE_PAID_AT] = {.name = "paid_at", .is_time = true},
	[RECONCILE_STATUS] = {.name = "status"},
	[RECONCILE_UPDATED_AT] = {.name = "updated_at", .required = true, .is_time = true},
	[RECONCILE_VISIBLE_AT] = {.name = "visible_at", .is_time = true},
};
ARRAY_COVERS(columns, RECONCILE_COLUMN_COUNT);

bool reconcile_set_header(struct reconcile_inputs *inputs, const char *name, size_t name_length,
			  const char *header)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		if (strncasecmp(name, columns[i].name, name_length) != 0 ||
		    columns[i].name[name_length])
			continue;
		if (i == RECONCILE_EVENT_ID && inputs->headers[i])
			inputs->orders_id_header = header;
		else
			inputs->headers[i] = header;
		return true;
	}
	return false;
}

/* An optional column becomes required once the user has named its header. */
static struct sheet_column column(const struct reconcile_inputs *inputs,
				  enum reconcile_column index)
{
	struct sheet_column wanted = columns[index];

	wanted.header = inputs->headers[index];
	wanted.required = wanted.required || wanted.header;
	return wanted;
}

/* A row's values are in the order of the columns in read_deliveries. */
static void add_send(void *reconciliation, const struct sheet_values *row)
{
	reconcile_add_send(reconciliation, row->texts[0], row->times[1], row->times[2],
			   row->texts[3]);
}

static bool read_deliveries(struct reconciliation *reconciliation,
			    const struct reconcile_inputs *inputs, complaint *complain)
{
	const struct sheet_request request = {
		.path = inputs->deliveries,
		.columns = {column(inputs, RECONCILE_EVENT_ID), column(inputs, RECONCILE_SENT_AT),
			    column(inputs, RECONCILE_PAID_AT), column(inputs, RECONCILE_STATUS)},
		.zone = inputs->zone,
		.order = inputs->order,
		.complain = complain,
	};

	return sheet_read(&request, add_send, reconciliation, &reconciliation->sent_resolution_us);
}

static bool read_records(struct reconciliation *reconciliation, struct store *store)
{
	const struct store_query query = {
		.types = STORE_TYPE(RECORD_CALLBACK) | STORE_TYPE(RECORD_CLOCK) |
			 STORE_TYPE(RECORD_LOSS) | STORE_TYPE(RECORD_UNSEEN),
		.fields = FIELDS_ALL & ~(FIELDS_HOPS | FIELDS_HANDLER | FIELDS_LAGS),
		.judged_only = true,
		.left_out = &reconciliation->scope.other_requests,
	};
	struct reconcile_hosts *hosts = &reconciliation->hosts;

	store_join_tiers(store, &query);
	reconciliation->scope.scope = store_scope(store);
	if (!store_scan(store, &query, reconcile_add_record, reconciliation))
		return false;
	reconciliation->scope.is_empty = !reconciliation->without_id;
	hosts->coverage = store_coverage(store, &hosts->coverage_count);
	return true;
}

static void add_order(void *reconciliation, const struct sheet_values *row)
{
	int64_t updated_at = row->times[1], visible_at = row->times[2];

	reconcile_add_order(reconciliation, row->texts[0],
			    visible_at != NUMBER_NULL ? visible_at : updated_at);
}

static bool read_orders(struct reconciliation *reconciliation,
			const struct reconcile_inputs *inputs, complaint *complain,
			int64_t *resolution_us)
{
	struct sheet_request request = {
		.path = inputs->orders,
		.columns = {column(inputs, RECONCILE_EVENT_ID),
			    column(inputs, RECONCILE_UPDATED_AT),
			    column(inputs, RECONCILE_VISIBLE_AT)},
		.zone = inputs->zone,
		.order = inputs->order,
		.keeps_rows_without_time = true,
		.complain = complain,
	};

	if (inputs->orders_id_header)
		request.columns[0].header = inputs->orders_id_header;
	reconciliation->has_orders = true;
	return sheet_read(&request, add_order, reconciliation, resolution_us);
}

bool reconcile_read_inputs(struct reconciliation *reconciliation,
			   const struct reconcile_inputs *inputs, struct store *store,
			   complaint *complain)
{
	int64_t order_resolution_us = 1;

	if (!read_deliveries(reconciliation, inputs, complain) ||
	    !read_records(reconciliation, store) ||
	    (inputs->orders &&
	     !read_orders(reconciliation, inputs, complain, &order_resolution_us)))
		return false;
	if (reconciliation->sent_resolution_us > SECOND_US || order_resolution_us > SECOND_US)
		complain("warning: the times in %s have no seconds, so a delay of up to a minute "
			 "can go unseen; use the original export",
			 order_resolution_us > SECOND_US ? inputs->orders : inputs->deliveries);
	reconcile_settle(reconciliation);
	return true;
}
