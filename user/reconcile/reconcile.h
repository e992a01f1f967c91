/* Sets a gateway's delivery log, and a shop's orders, against the callbacks that arrived. */
#pragma once

#include <uthash.h>

#include "store/reader.h"

/* clang-format off */
enum ledger_state {
	LEDGER_LOST, LEDGER_LATE, LEDGER_APPLIED_LATE, LEDGER_UNEXPECTED, LEDGER_NOT_COVERED,
	LEDGER_ON_TIME, LEDGER_STATE_COUNT
};
/* clang-format on */

extern const char *const ledger_state_names[LEDGER_STATE_COUNT];

/* What was known of a host's clock at one moment. */
struct ledger_clock {
	int64_t at;
	int64_t offset_us;	/* local minus reference, or null */
	int64_t uncertainty_us; /* the host's times are true to within this; null if nobody knows */
	enum clock_state state;
};

struct ledger_host {
	struct ledger_clock *clocks;
	int64_t *losses; /* the times of its loss and unseen records */
	size_t clock_count, loss_count;
	UT_hash_handle hh;
	char name[];
};

struct ledger_attempt {
	struct ledger_attempt *next;
	const struct ledger_host *host;
	int64_t arrived_at, first_byte_at, replied_at, status;
	int64_t acked_at;
	uint64_t type_hash;    /* of its event_type */
	int64_t open_until_at; /* where the trace saw no end to it; else null */
	bool acked, unchecked;
	const char *result; /* from attempt_result */
	char peer[];
};

struct ledger_event {
	enum ledger_state state;
	bool in_log, has_order;
	int64_t sends; /* rows in the log */
	int64_t sent_at, last_sent_at, paid_at, acked_at, applied_at;
	char log_status[24];		 /* of the last send */
	struct ledger_attempt *attempts; /* by arrival, once settled */
	/* The first attempt of a type that was then not acknowledged in time, or NULL. */
	const struct ledger_attempt *stalled;
	UT_hash_handle hh;
	char id[];
};

/* Set the first group, and leave the rest zero. */
struct ledger {
	int64_t late_us;
	int64_t since_at, until_at; /* leaves out events outside them; 0 leaves that end open */
	int64_t sent_resolution_us;
	bool has_orders;
	const struct store_period *coverage; /* as store_coverage gives it */
	size_t coverage_count;

	struct ledger_event *events; /* worst state first and then by time, once settled */
	struct ledger_host *hosts;
	int64_t counts[LEDGER_STATE_COUNT];
	int64_t without_id; /* callbacks */
	int64_t unreadable; /* unseen records */
	int64_t shortened;  /* ids that the log has without their leading zeros */
	int64_t early;	    /* events that arrived well before they were sent */
};

/* Add sends, then records, then orders. Times may be NUMBER_NULL, but for sent_at. */
void ledger_add_send(struct ledger *ledger, const char *id, int64_t sent_at, int64_t paid_at,
		     const char *status);
record_sink ledger_add_record;
void ledger_add_order(struct ledger *ledger, const char *id, int64_t applied_at);

void ledger_settle(struct ledger *ledger);
void ledger_clear(struct ledger *ledger);

/* Why the event has its state, as a sentence. It may quote a host's name. Returns `text`. */
#define LEDGER_DETAIL_SIZE 640
char *ledger_detail(char text[LEDGER_DETAIL_SIZE], const struct ledger *ledger,
		    const struct ledger_event *event);

/* The host's clock record nearest to `at`; all null if there is none within the hour. */
struct ledger_clock ledger_clock_at(const struct ledger_host *host, int64_t at);

/* The period, of any host, that holds `at` and ends last; or NULL. */
const struct store_period *ledger_period_at(const struct ledger *ledger, int64_t at);

/* The event's last send, or else its first, if hooklag was then recording and losing nothing. */
int64_t ledger_watched_send_at(const struct ledger *ledger, const struct ledger_event *event);
