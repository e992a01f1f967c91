/* Sets a gateway's delivery log, and a shop's orders, against the callbacks that arrived. */
#pragma once

#include <uthash.h>

#include "reconcile/hosts.h"
#include "report/scope.h"

/* Worst first, which is the order of the output. */
enum reconcile_state {
	RECONCILE_LOST,
	RECONCILE_LATE,
	RECONCILE_APPLIED_LATE,
	RECONCILE_UNEXPECTED,
	RECONCILE_NOT_COVERED,
	RECONCILE_ON_TIME,
	RECONCILE_STATE_COUNT
};

extern const char *const reconcile_state_names[];

struct reconcile_attempt {
	struct reconcile_attempt *next;
	const struct reconcile_host *host;
	int64_t arrived_at, first_byte_at, replied_at, status;
	int64_t acked_at;
	uint64_t type_hash;    /* of its event_type */
	int64_t open_until_at; /* when the trace last saw it still unanswered; else null */
	bool acked, unchecked;
	const char *result; /* from attempt_result */
	char peer[];
};

struct reconcile_event {
	enum reconcile_state state;
	bool in_log, has_order;
	int64_t sends; /* rows in the log */
	int64_t sent_at, last_sent_at, paid_at, acked_at, applied_at;
	char log_status[24];		    /* of the last send */
	struct reconcile_attempt *attempts; /* by arrival, once settled */
	/* If the notices of one event_type were not acknowledged in time, the first of them. */
	const struct reconcile_attempt *stalled;
	UT_hash_handle hh;
	char id[];
};

struct reconciliation {
	/* The caller sets these three, and leaves the rest zero. */
	int64_t late_us;
	int64_t since_at, until_at; /* events outside them are left out; 0 leaves that end open */

	int64_t sent_resolution_us; /* of the times in the gateway's log */
	bool has_orders;
	struct report_scope scope;
	struct reconcile_hosts hosts;
	struct reconcile_event *events; /* worst state first and then by time, once settled */
	int64_t counts[RECONCILE_STATE_COUNT];
	int64_t without_id; /* callbacks that have no event id */
	int64_t shortened;  /* ids that the log has without their leading zeros */
	int64_t early;	    /* events that arrived before they were sent, by record/judge.h */
};

/* Add sends, then records, then orders. Any time but sent_at may be NUMBER_NULL. */
void reconcile_add_send(struct reconciliation *reconciliation, const char *id, int64_t sent_at,
			int64_t paid_at, const char *status);
record_sink reconcile_add_record;
void reconcile_add_order(struct reconciliation *reconciliation, const char *id, int64_t applied_at);

/* Once everything is added: gives each event its state, and sorts and counts the events. */
void reconcile_settle(struct reconciliation *reconciliation);
void reconcile_clear(struct reconciliation *reconciliation);

static inline bool reconcile_is_problem(const struct reconcile_event *event)
{
	return event->state < RECONCILE_NOT_COVERED;
}

bool reconcile_found_problem(const struct reconciliation *reconciliation);

/*
 * The time of the event's last send if hooklag was then recording and losing nothing; else that of
 * its first send, on the same condition; else NUMBER_NULL.
 */
int64_t reconcile_watched_send_at(const struct reconciliation *reconciliation,
				  const struct reconcile_event *event);
