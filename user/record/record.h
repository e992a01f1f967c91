/*
 * The records that hooklag writes and reads. Each member has a row in field_table.h, each enum has
 * its words in names.c, and docs/records.md says what they mean.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/number.h"

/*
 * What was not observed is null in every output. Here that is NUMBER_NULL in a number, the empty
 * string in a text, and 0 (the _NULL member) in an enum.
 *
 * A field that ends in _at is microseconds since the epoch, on the host's wall clock. One that
 * ends in _us is a duration, which outputs show in milliseconds. Texts are valid UTF-8, cut to
 * fit, and may hold anything else that a sender chose.
 */
#define RECORD_VERSION 1

#define RECORD_HOST_SIZE 128
#define RECORD_ID_SIZE 40
#define RECORD_ADDRESS_SIZE 116 /* "ip:port", "[ip6]:port" or "unix:" and a path */
#define RECORD_IP_SIZE 48
#define RECORD_PATH_SIZE 512
#define RECORD_EVENT_ID_SIZE 256
#define RECORD_PAYMENT_ID_SIZE 128 /* and an order's */
#define RECORD_NAME_SIZE 64
#define RECORD_CONTAINER_SIZE 128 /* a container's name, and a pod's */
#define RECORD_CONTAINER_ID_SIZE 72
#define RECORD_HOPS_MAX 8

/* clang-format off */
enum segment {
	SEGMENT_TCP, SEGMENT_EDGE_BACKLOG, SEGMENT_TLS, SEGMENT_SENDER, SEGMENT_EDGE_WAIT,
	SEGMENT_UPLOAD, SEGMENT_PROXY, SEGMENT_FAILOVER, SEGMENT_CONNECT, SEGMENT_REMOTE,
	SEGMENT_APP_BACKLOG, SEGMENT_APP_WAIT, SEGMENT_DISPATCH, SEGMENT_HANDLER, SEGMENT_REPLY,
	SEGMENT_DOWNLOAD, SEGMENT_COUNT
};
enum lag { LAG_UPSTREAM, LAG_EDGE, LAG_APP, LAG_HANDLE, LAG_DELIVERY, LAG_COUNT };
enum handler_part {
	HANDLER_CPU, HANDLER_RUNQUEUE, HANDLER_DOWNSTREAM, HANDLER_BLOCKED, HANDLER_PART_COUNT
};

enum truth { TRUTH_NULL, TRUTH_FALSE, TRUTH_TRUE, TRUTH_COUNT };
enum outcome {
	OUTCOME_NULL, OUTCOME_ANSWERED, OUTCOME_SENDER_LEFT, OUTCOME_NO_REPLY, OUTCOME_UNFINISHED,
	OUTCOME_COUNT
};
enum answered_by { ANSWERED_BY_NULL, ANSWERED_BY_APP, ANSWERED_BY_EDGE, ANSWERED_BY_COUNT };
enum entry { ENTRY_NULL, ENTRY_USDT, ENTRY_UPROBE, ENTRY_READ, ENTRY_COUNT };
enum link { LINK_NULL, LINK_EXACT, LINK_AMBIGUOUS, LINK_NONE, LINK_COUNT };
enum handled_by { HANDLED_BY_NULL, HANDLED_BY_PROBE, HANDLED_BY_RESPONSE, HANDLED_BY_COUNT };
enum role { ROLE_NULL, ROLE_PROXY, ROLE_APP, ROLE_COUNT };
enum hop_result {
	HOP_NULL,
	HOP_ANSWERED,	/* the process wrote a final response */
	HOP_REFUSED,	/* the connection to it was refused */
	HOP_ABANDONED,	/* its caller gave up first: a timeout, or the sender left */
	HOP_CLOSED,	/* the process closed without a final response */
	HOP_UNFINISHED,
	HOP_RESULT_COUNT
};
enum connection_outcome {
	CONNECTION_NULL, CONNECTION_TLS_FAILED, CONNECTION_FIREWALL_DROP, CONNECTION_BACKLOG_OVERFLOW,
	CONNECTION_PACKETS_LOST, CONNECTION_NO_REQUEST, CONNECTION_OUTCOME_COUNT
};
enum evidence { EVIDENCE_NULL, EVIDENCE_CERTAIN, EVIDENCE_INFERRED, EVIDENCE_COUNT };
enum service {
	SERVICE_NULL, SERVICE_POSTGRESQL, SERVICE_MYSQL, SERVICE_REDIS, SERVICE_MEMCACHED,
	SERVICE_MONGODB, SERVICE_AMQP, SERVICE_KAFKA, SERVICE_SMTP, SERVICE_DNS, SERVICE_HTTP,
	SERVICE_HTTPS,
	SERVICE_SELF, /* the app's own listener, or a proxy in front of it */
	SERVICE_COUNT
};
enum call_result {
	CALL_RESULT_NULL, CALL_RESULT_ANSWERED, CALL_RESULT_UNANSWERED, CALL_RESULT_UNCONNECTED,
	CALL_RESULT_COUNT
};
enum pause { PAUSE_NULL, PAUSE_SIGNAL, PAUSE_FREEZER, PAUSE_RUNTIME, PAUSE_COUNT };
enum party { PARTY_NULL, PARTY_SENDER, PARTY_SERVER, PARTY_COUNT };
enum clock_state {
	CLOCK_STATE_NULL, CLOCK_STATE_DRIFTED, CLOCK_STATE_UNSYNCED, CLOCK_STATE_STALE,
	CLOCK_STATE_OK, CLOCK_STATE_UNVERIFIED, CLOCK_STATE_COUNT
};
enum mark_name { MARK_NULL, MARK_RECEIVED, MARK_HANDLED, MARK_VISIBLE, MARK_NAME_COUNT };
enum unseen_reason {
	UNSEEN_NULL,
	UNSEEN_TLS_UNREADABLE,	/* TLS by a library that hooklag cannot probe */
	UNSEEN_TLS_OLDER,	/* a TLS connection older than the attach, which cannot be bound */
	UNSEEN_IO_URING,	/* bytes were consumed without a read that hooklag sees */
	UNSEEN_NOT_HTTP,
	UNSEEN_SPLICED, /* moved from socket to socket inside the kernel */
	UNSEEN_32_BIT,
	UNSEEN_HTTP2_HEADERS, /* they refer to a table whose making was not seen */
	UNSEEN_MULTIPLEXED,   /* unreadable, and its exchanges overlap, so they cannot be timed */
	UNSEEN_NO_LISTENER,   /* the server has gone, so callbacks are refused or go elsewhere */
	UNSEEN_REASON_COUNT
};
enum record_type {
	RECORD_CALLBACK, RECORD_CONNECTION, RECORD_CLOCK, RECORD_MARK, RECORD_LOSS, RECORD_UNSEEN,
	RECORD_SUMMARY, RECORD_TYPE_COUNT
};
/* clang-format on */

/* Where a process runs. All is null outside a container, and `name` never is inside one. */
struct container {
	char name[RECORD_CONTAINER_SIZE]; /* the first 12 digits of `id`, if the host has no name */
	char id[RECORD_CONTAINER_ID_SIZE];
	char pod[RECORD_CONTAINER_SIZE];
	char pod_namespace[RECORD_NAME_SIZE];
	char service[RECORD_NAME_SIZE]; /* its Compose, Swarm or ECS service */
};

struct hop {
	enum role role;
	enum hop_result result;
	char name[16];
	char address[RECORD_ADDRESS_SIZE];
	enum truth opaque; /* it was timed from bytes that could not be read */
	int64_t pid;
	int64_t status;
	int64_t accepted_at, read_at, replied_at;
	enum truth reused;		  /* the connection to it had carried an earlier request */
	char caller[RECORD_ADDRESS_SIZE]; /* the proxy's own end of that connection */
	char on_host[RECORD_HOST_SIZE];	  /* set where the hop is from another host's record */
	struct container container;
};

struct callback {
	char id[RECORD_ID_SIZE];
	int64_t arrived_at, first_byte_at, tls_at, edge_at, received_at, replied_at;
	int64_t handled_at, visible_at, paid_at, sent_at, attempt_sent_at;
	enum handled_by handled_by;
	enum outcome outcome;
	enum answered_by answered_by;
	enum entry entry;
	enum link link;
	enum truth acked;
	int64_t status, attempt;
	int64_t idle_us, total_us;
	int64_t segment_us[SEGMENT_COUNT];
	int64_t lag_us[LAG_COUNT];
	int64_t handler_us[HANDLER_PART_COUNT]; /* all known, or all null */
	char peer[RECORD_ADDRESS_SIZE];
	char protocol[12]; /* "HTTP/1.0", "HTTP/1.1", "HTTP/2", "FastCGI", "uwsgi" or "AJP" */
	char method[24];
	char path[RECORD_PATH_SIZE];
	char provider[RECORD_NAME_SIZE];
	char event_id[RECORD_EVENT_ID_SIZE];
	char event_type[RECORD_NAME_SIZE];
	char payment_id[RECORD_PAYMENT_ID_SIZE], order_id[RECORD_PAYMENT_ID_SIZE];
	int64_t batch_events; /* where it carried several; the ids above are the first one's */
	char downstream_peer[RECORD_ADDRESS_SIZE];
	/* The path that kept the app's workers busy longest while this request queued for one. */
	char held_by[RECORD_PATH_SIZE];
	enum truth is_callback, read_whole, zone_assumed;
	/* A balancer's word, which anyone can forge. Its time is by its own clock. */
	char forwarded_for[RECORD_IP_SIZE];
	int64_t balancer_at;
	int64_t gap_us, retransmissions;
	int64_t idle_workers;
	/* Of the calls to `downstream_peer` on which the handler waited. */
	int64_t downstream_us, downstream_calls;
	enum evidence downstream_evidence;
	enum service downstream_service;
	enum call_result downstream_result;
	char downstream_process[16];
	int64_t held_us; /* of the handler, while its thread was serving other requests */
	int64_t paused_us, throttled_us; /* of all the app's segments */
	enum pause paused_by;
	int64_t child_us;
	char child_process[16];
	enum truth opaque;	    /* it was timed from bytes that could not be read */
	struct container container; /* of the server on the traced port */
	/*
	 * Not a field, and 0 unless a reader joined two hosts' records: a bit for each segment that
	 * was mostly spent on the last hop's host.
	 */
	uint32_t segments_behind;
	unsigned hop_count;
	struct hop hops[RECORD_HOPS_MAX]; /* the edge first, the last try last */
};

struct connection_record {
	int64_t at;
	char peer[RECORD_ADDRESS_SIZE]; /* null where a flood from many peers was coalesced */
	enum connection_outcome outcome;
	int64_t count;
	enum party gave_up;
	char alert[40]; /* as the TLS registry names it */
	int64_t other_requests;
	enum truth peer_sent_others; /* its address has lately sent a request that is no callback */
	struct container container;
};

struct clock_record {
	int64_t at;
	int64_t started_at; /* when this trace began; null outside a trace */
	enum truth synced;
	int64_t kernel_offset_us, max_error_us, est_error_us;
	int64_t freq_ppb;	 /* shown as freq_ppm */
	int64_t offset_us;	 /* local minus reference */
	int64_t offset_error_us; /* the offset is right to within this */
	char offset_source[RECORD_HOST_SIZE];
	int64_t step_us; /* set on the record that reports a step; positive is forward */
	enum clock_state state;
	int64_t covered_from_at, covered_to_at; /* the trace's latest period of coverage */
	int64_t other_requests;			/* as in a connection record */
};

struct mark {
	char callback_id[RECORD_ID_SIZE];
	enum mark_name name;
	int64_t at;
	enum handled_by by; /* for MARK_HANDLED */
	enum entry entry;   /* for MARK_RECEIVED */
};

struct loss {
	int64_t at;
	int64_t events;
	char where[RECORD_NAME_SIZE]; /* one of those in docs/records.md */
	int64_t from_at;	/* what is missing dates from then until `at`; null if unknown */
	int64_t other_requests; /* of `events`, those of which sorter_is_no_evidence held; or null
				 */
};

/* Traffic on the port that hooklag knows of and cannot read. */
struct unseen {
	int64_t at;
	enum unseen_reason reason;
	char process[16];
	int64_t count; /* connections */
	struct container container;
};

struct summary {
	int64_t at, started_at;
	int64_t callbacks, ambiguous, lost_events, unbound_probes, unseen_connections;
	int64_t other_requests;
	char verdict[RECORD_NAME_SIZE];
	int64_t covered_from_at, covered_to_at; /* as in a clock record */
};

struct record {
	enum record_type type;
	char host[RECORD_HOST_SIZE];
	union {
		struct callback callback;
		struct connection_record connection;
		struct clock_record clock;
		struct mark mark;
		struct loss loss;
		struct unseen unseen;
		struct summary summary;
	};
};

/* Takes one record, which is valid only during the call. */
typedef void record_sink(void *context, const struct record *record);

/* Sets the type, and every field to null. */
void record_init(struct record *record, enum record_type type);
/* record_init leaves a callback's hops alone, so each needs this before it is filled. */
void hop_init(struct hop *hop);

/* When it happened: a callback's arrival, or another record's `at`. May be NUMBER_NULL. */
int64_t record_time(const struct record *record);

/* Derives lag_us from the callback's times. */
void record_compute_lags(struct callback *callback);

/* Folds a late stamp into its callback and its lags. False if the callback already had one. */
bool record_fold_mark(struct callback *callback, const struct mark *mark);
