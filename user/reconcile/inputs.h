/* Reads the gateway's log, the recorded callbacks and the shop's orders into a reconciliation. */
#pragma once

#include "base/complaint.h"
#include "base/timestamp.h"
#include "reconcile/reconcile.h"

enum reconcile_column {
	RECONCILE_EVENT_ID,
	RECONCILE_SENT_AT,
	RECONCILE_PAID_AT,
	RECONCILE_STATUS,
	RECONCILE_UPDATED_AT,
	RECONCILE_VISIBLE_AT,
	RECONCILE_COLUMN_COUNT
};

struct reconcile_inputs {
	const char *deliveries, *orders;	     /* paths of CSV files; `orders` may be NULL */
	const char *headers[RECONCILE_COLUMN_COUNT]; /* NULL where a column goes by its own name */
	const char *orders_id_header; /* the orders' event_id, where it differs from the log's */
	struct zone *zone;	      /* for times that name none; may be NULL */
	enum date_order order;
};

/*
 * Sets the header of the column called `name`, and returns false if there is no such column. A
 * second header for event_id is that of the orders.
 */
bool reconcile_set_header(struct reconcile_inputs *inputs, const char *name, size_t name_length,
			  const char *header);

/* Leaves the reconciliation settled, or returns false after a complaint. */
bool reconcile_read_inputs(struct reconciliation *reconciliation,
			   const struct reconcile_inputs *inputs, struct store *store,
			   complaint *complain);
