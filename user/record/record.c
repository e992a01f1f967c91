#include "record/record.h"

#include <stddef.h>
#include <string.h>

#include "base/time.h"

static void fill_null(int64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		values[i] = NUMBER_NULL;
}

static void init_callback(struct callback *c)
{
	memset(c, 0, offsetof(struct callback, hops));
	c->arrived_at = c->first_byte_at = c->tls_at = c->edge_at = c->received_at = NUMBER_NULL;
	c->replied_at = c->handled_at = c->visible_at = NUMBER_NULL;
	c->paid_at = c->sent_at = c->attempt_sent_at = NUMBER_NULL;
	c->status = c->attempt = c->idle_us = c->total_us = NUMBER_NULL;
	fill_null(c->segment_us, SEGMENT_COUNT);
	fill_null(c->lag_us, LAG_COUNT);
	fill_null(c->handler_us, HANDLER_PART_COUNT);
}

void record_init(struct record *record, enum record_type type)
{
	const int64_t null = NUMBER_NULL;

	record->type = type;
	record->host[0] = '\0';
	switch (type) {
	case RECORD_CALLBACK:
		init_callback(&record->callback);
		break;
	case RECORD_CONNECTION:
		record->connection = (struct connection_record){.at = null, .count = null};
		break;
	case RECORD_CLOCK:
		record->clock = (struct clock_record){.at = null,
						      .started_at = null,
						      .kernel_offset_us = null,
						      .max_error_us = null,
						      .est_error_us = null,
						      .freq_ppb = null,
						      .offset_us = null,
						      .offset_error_us = null,
						      .step_us = null};
		break;
	case RECORD_MARK:
		record->mark = (struct mark){.at = null};
		break;
	case RECORD_LOSS:
		record->loss = (struct loss){.at = null, .events = null};
		break;
	case RECORD_UNSEEN:
		record->unseen = (struct unseen){.at = null, .count = null};
		break;
	default:
		record->summary = (struct summary){null, null, null, null, null, null, null, ""};
	}
}

void record_compute_lags(struct callback *c)
{
	c->lag_us[LAG_UPSTREAM] = time_between(c->paid_at, c->sent_at);
	c->lag_us[LAG_EDGE] = time_between(c->sent_at, c->edge_at);
	c->lag_us[LAG_APP] = time_between(c->edge_at, c->received_at);
	c->lag_us[LAG_HANDLE] = time_between(c->received_at, c->handled_at);
	c->lag_us[LAG_DELIVERY] = time_between(c->paid_at, c->first_byte_at);
}
