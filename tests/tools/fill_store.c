/*
 * Puts records into a database through the tracer's own writer, with no tracer and no root.
 *
 *   fill_store DB          the JSON Lines on stdin
 *   fill_store DB COUNT    COUNT made-up callbacks, 3,000 an hour; DB "-" prints them as JSON
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/time.h"
#include "record/json.h"
#include "store/writer.h"

#define FIRST_AT (1767225600 * SECOND_US) /* 2026-01-01 */
#define FLUSH_EVERY 1000		  /* fewer than the queue holds, so that none is dropped */

static void complain(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(stderr, format, arguments); // NOLINT(clang-analyzer-valist.*)
	va_end(arguments);
	fputc('\n', stderr);
}

/* A callback over a new TLS connection, through nginx to an app, with a long tail in each stage. */
static void make_up(struct record *record, long number)
{
	struct callback *callback = &record->callback;
	int64_t at = FIRST_AT + number * (HOUR_US / 3000), total_us = 0;

	record_init(record, RECORD_CALLBACK);
	snprintf(record->host, sizeof(record->host), "web-1");
	snprintf(callback->id, sizeof(callback->id), "5f3a9c0e7b21d846-%lx", number);
	snprintf(callback->event_id, sizeof(callback->event_id), "evt_%08x_%ld",
		 (unsigned)number * 2654435761U, number);
	snprintf(callback->peer, sizeof(callback->peer), "203.0.113.7:%ld", 32768 + number % 28000);
	snprintf(callback->path, sizeof(callback->path), "/hooks/gateway");
	snprintf(callback->method, sizeof(callback->method), "POST");
	snprintf(callback->protocol, sizeof(callback->protocol), "HTTP/1.1");
	snprintf(callback->provider, sizeof(callback->provider), "generic");
	for (int i = 0; i < SEGMENT_COUNT; i++) {
		if (i != SEGMENT_FAILOVER && i != SEGMENT_REMOTE) {
			callback->segment_us[i] = 20 + (random() % 200000 >> random() % 12);
			total_us += callback->segment_us[i];
		}
	}
	callback->total_us = total_us;
	callback->paid_at = at - SECOND_US - random() % SECOND_US;
	callback->sent_at = at - random() % SECOND_US;
	callback->arrived_at = at;
	callback->first_byte_at = callback->tls_at = at + total_us / 4;
	callback->edge_at = at + total_us / 3;
	callback->received_at = at + total_us / 2;
	callback->handled_at = callback->replied_at = at + total_us;
	callback->status = 200;
	callback->attempt = 1;
	callback->acked = TRUTH_TRUE;
	callback->outcome = OUTCOME_ANSWERED;
	callback->answered_by = ANSWERED_BY_APP;
	callback->entry = ENTRY_USDT;
	callback->link = LINK_EXACT;
	callback->handled_by = HANDLED_BY_RESPONSE;
	callback->hops[0] = (struct hop){ROLE_PROXY, HOP_ANSWERED, "nginx", "192.0.2.1:443", 800,
					 200,	     at,	   at,	    at + total_us};
	callback->hops[1] = (struct hop){ROLE_APP, HOP_ANSWERED, "shop", "127.0.0.1:8080", 900,
					 200,	   at,		 at,	 at + total_us};
	callback->hop_count = 2;
	record_compute_lags(callback);
}

static bool read_record(struct record *record)
{
	static char line[RECORD_JSON_MAX];

	if (!fgets(line, sizeof(line), stdin))
		return false;
	if (record_from_json(record, line, strlen(line)) != RECORD_PARSED) {
		complain("not a record: %s", line);
		exit(2);
	}
	return true;
}

int main(int argc, char **argv)
{
	static char line[RECORD_JSON_MAX];
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	struct store_writer *writer = NULL;
	struct record record;

	if (argc < 2)
		return 2;
	if (strcmp(argv[1], "-") != 0) {
		writer = store_writer_open(
			&(struct store_writer_options){argv[1], "web-1", 0, complain});
		if (!writer || !store_writer_start(writer))
			return 2;
	}
	for (long number = 0; count ? number < count : read_record(&record); number++) {
		if (count)
			make_up(&record, number);
		if (!writer)
			fwrite(line, 1, record_to_json(&record, line), stdout);
		else
			store_writer_add(writer, &record);
		if (writer && number % FLUSH_EVERY == 0)
			store_writer_flush(writer);
	}
	if (!writer)
		return 0;
	store_writer_flush(writer);

	int64_t lost = store_writer_take_lost(writer);

	store_writer_close(writer);
	return lost != 0;
}
