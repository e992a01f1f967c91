/* For each host: when hooklag was recording, when it missed traffic, and how good the clock was. */
#pragma once

#include <uthash.h>

#include "store/reader.h"

/* What was known of a host's clock at one moment. */
struct reconcile_clock {
	int64_t at;
	int64_t offset_us;	/* local minus reference, or null */
	int64_t uncertainty_us; /* the host's times are true to within this; null if unknown */
	enum clock_state state;
};

struct reconcile_host {
	struct reconcile_clock *clocks;
	int64_t *losses; /* the times of its loss and unseen records, and of its opaque requests */
	size_t clock_count, loss_count;
	bool has_ids;	 /* some callback was read */
	bool has_opaque; /* some TLS could not be, and any payment may have come by that */
	UT_hash_handle hh;
	char name[];
};

/* All zeroes is an empty set. */
struct reconcile_hosts {
	struct reconcile_host *all;
	const struct store_period *coverage; /* as store_coverage gives it */
	size_t coverage_count;
	int64_t unreadable; /* how many unseen records and opaque requests may hide a callback */
};

/* Adds the host if it is new. */
struct reconcile_host *reconcile_hosts_get(struct reconcile_hosts *hosts, const char *name);
/* Keeps clock, loss and unseen records, and notes which requests could be read. */
void reconcile_hosts_add(struct reconcile_hosts *hosts, const struct record *record);
/* Call it after the last record, and before any question below. */
void reconcile_hosts_sort(struct reconcile_hosts *hosts);
void reconcile_hosts_clear(struct reconcile_hosts *hosts);

/* The period of recording, on any host, that holds `at` and ends last; or NULL. */
const struct store_period *reconcile_hosts_period_at(const struct reconcile_hosts *hosts,
						     int64_t at);

/* The name of a host that has periods of recording, none of which holds `at`; or NULL. */
const char *reconcile_hosts_not_recording(const struct reconcile_hosts *hosts, int64_t at);

/* Whether some host lost events, or had unreadable traffic, that may date from this span. */
bool reconcile_hosts_may_have_missed(const struct reconcile_hosts *hosts, int64_t from_at,
				     int64_t to_at);

/* The host's clock record nearest to `at`; all null if there is none within the hour. */
struct reconcile_clock reconcile_host_clock_at(const struct reconcile_host *host, int64_t at);
