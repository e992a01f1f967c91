#include "diagnose/signs.h"

#include <string.h>

#include "base/array.h"
#include "diagnose/tries.h"
#include "record/judge.h"
#include "record/sorter.h"

/* With this many calls, each quicker than this, it is their number that is slow. */
#define MANY_CALLS 20
#define QUICK_CALL_US 25000

static enum sign of_answer(const struct callback *c)
{
	static const struct {
		int64_t from, to;
		enum sign of_app, of_edge;
	} statuses[] = {
		{200, 299, SIGN_WRONG_ANSWER, SIGN_WRONG_ANSWER},
		{300, 399, SIGN_REDIRECT, SIGN_REDIRECT},
		{400, 400, SIGN_BAD_REQUEST, SIGN_EDGE_MALFORMED},
		{401, 401, SIGN_UNAUTHORISED, SIGN_EDGE_DENIED},
		{403, 403, SIGN_FORBIDDEN, SIGN_EDGE_DENIED},
		{404, 405, SIGN_NO_ROUTE, SIGN_NO_ROUTE},
		{406, 406, SIGN_WRONG_TYPE, SIGN_EDGE_DENIED},
		{408, 408, SIGN_NONE, SIGN_EDGE_TIMED_OUT},
		{410, 410, SIGN_NO_ROUTE, SIGN_NO_ROUTE},
		{413, 413, SIGN_TOO_LARGE, SIGN_TOO_LARGE},
		{415, 415, SIGN_WRONG_TYPE, SIGN_NONE},
		{419, 419, SIGN_CSRF, SIGN_NONE},
		{422, 422, SIGN_INVALID, SIGN_NONE},
		{429, 429, SIGN_THROTTLED, SIGN_THROTTLED},
		{431, 431, SIGN_NONE, SIGN_EDGE_MALFORMED},
		{503, 503, SIGN_APP_ERROR, SIGN_EDGE_UNAVAILABLE},
		{500, 599, SIGN_APP_ERROR, SIGN_NONE},
	};

	if (judge_is_unanswered(c) && c->outcome == OUTCOME_SENDER_LEFT)
		return SIGN_SENDER_LEFT;
	if (judge_is_unanswered(c))
		return c->hop_count == 1 && c->hops[0].role == ROLE_APP ? SIGN_APP_CLOSED
									: SIGN_NONE;
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		if (c->status >= statuses[i].from && c->status <= statuses[i].to)
			return c->answered_by == ANSWERED_BY_EDGE ? statuses[i].of_edge
								  : statuses[i].of_app;
	return SIGN_NONE;
}

static enum sign of_failed_try(const struct callback *c)
{
	const struct hop *hop = tries_suspect(c);

	if (!hop)
		return c->hop_count && c->link != LINK_AMBIGUOUS ? SIGN_UNTRIED : SIGN_NONE;
	switch (hop->result) {
	case HOP_REFUSED:
		return SIGN_REFUSED;
	case HOP_CLOSED:
		return SIGN_CLOSED;
	case HOP_ABANDONED:
		return SIGN_SILENT;
	case HOP_ANSWERED:
		return hop->status >= 400     ? SIGN_ERRED
		       : hop == tries_last(c) ? SIGN_UNUSABLE
					      : SIGN_NONE;
	default:
		return SIGN_NONE;
	}
}

/* A connection to any of a host's own addresses comes from that same address. */
static bool is_on_this_host(const struct hop *hop)
{
	static const char *const local[] = {"unix:", "127.", "[::1]", "0.0.0.0:", "[::ffff:127."};
	const char *port = strrchr(hop->address, ':');

	for (size_t i = 0; i < ARRAY_SIZE(local); i++)
		if (!strncmp(hop->address, local[i], strlen(local[i])))
			return true;
	return hop->pid != NUMBER_NULL ||
	       (port && !strncmp(hop->address, hop->caller, port + 1 - hop->address));
}

static enum sign of_remote(const struct callback *c)
{
	const struct hop *hop = tries_last(c);

	if (!hop || !hop->address[0])
		return SIGN_NONE;
	if (hop->on_host[0] && hop->role == ROLE_APP && hop->read_at != NUMBER_NULL)
		return SIGN_BETWEEN_HOSTS;
	return is_on_this_host(hop) ? SIGN_HERE : SIGN_ELSEWHERE;
}

static enum sign of_calls(const struct callback *c)
{
	bool has_failed = c->downstream_result > CALL_RESULT_ANSWERED;

	if (c->downstream_service == SERVICE_SELF)
		return SIGN_CALLS_ITSELF;
	if (c->downstream_service == SERVICE_DNS)
		return has_failed ? SIGN_SILENT_RESOLVER : SIGN_RESOLVER;
	if (c->downstream_result == CALL_RESULT_UNCONNECTED)
		return SIGN_UNCONNECTED;
	/* A call that was open when the callback was cut short may yet have been answered. */
	if (has_failed && c->hop_count && c->hops[c->hop_count - 1].result == HOP_ANSWERED)
		return SIGN_UNANSWERED;
	if (c->downstream_calls >= MANY_CALLS &&
	    c->downstream_us / c->downstream_calls < QUICK_CALL_US)
		return SIGN_MANY_CALLS;
	return c->downstream_service == SERVICE_POSTGRESQL || c->downstream_service == SERVICE_MYSQL
		       ? SIGN_DATABASE
		       : SIGN_NONE;
}

enum sign signs_of_callback(const struct callback *c, enum symptom symptom)
{
	static const enum sign of_pause[PAUSE_COUNT] = {[PAUSE_SIGNAL] = SIGN_STOPPED,
							[PAUSE_FREEZER] = SIGN_FROZEN,
							[PAUSE_RUNTIME] = SIGN_COLLECTING};

	if (symptom == SYMPTOM_PAUSED)
		return of_pause[c->paused_by];
	if (sorter_was_never_read(c))
		return SIGN_UNREAD;
	switch ((int)symptom) {
	case SYMPTOM_REJECTED:
	case SYMPTOM_NOT_ACKED:
		return of_answer(c);
	case SYMPTOM_BAD_GATEWAY:
	case SEGMENT_FAILOVER:
		return of_failed_try(c);
	case SEGMENT_CONNECT:
		return SIGN_SLOW_CONNECT;
	case SYMPTOM_STALE_CONNECTION:
		return tries_was_followed(c) ? SIGN_STALE : SIGN_STALE_UNSEEN;
	case SYMPTOM_PINNED:
		return SIGN_PINNED;
	case SEGMENT_REMOTE:
		return of_remote(c);
	case SYMPTOM_UNJOINED:
		return SIGN_UNJOINED;
	case SEGMENT_APP_BACKLOG:
	case SEGMENT_APP_WAIT:
		return c->held_by[0] ? SIGN_HELD : SIGN_UNHELD;
	case SYMPTOM_HELD:
		return c->held_by[0] ? SIGN_HELD : SIGN_HELD_BY_WORK;
	case SYMPTOM_DOWNSTREAM:
	case SYMPTOM_INFERRED:
		return of_calls(c);
	case SYMPTOM_CHILD:
		return SIGN_CHILD;
	case SYMPTOM_THROTTLED:
		return c->handler_us[HANDLER_RUNQUEUE] == NUMBER_NULL ? SIGN_SHARED_QUOTA
								      : SIGN_QUOTA;
	case SEGMENT_DOWNLOAD:
		return c->retransmissions > 0 ? SIGN_RESENT_ANSWER : SIGN_SLOW_READER;
	case SEGMENT_TCP:
		return c->retransmissions > 0 ? SIGN_RESENT_SYN : SIGN_NONE;
	default:
		return SIGN_NONE;
	}
}

enum sign signs_of_connection(const struct connection_record *connection)
{
	static const struct {
		const char *alert;
		enum sign of_sender, of_server;
	} alerts[] = {
		{"unknown_ca", SIGN_UNTRUSTED, SIGN_CLIENT_CERTIFICATE},
		{"bad_certificate", SIGN_UNTRUSTED, SIGN_CLIENT_CERTIFICATE},
		{"certificate_unknown", SIGN_UNTRUSTED, SIGN_CLIENT_CERTIFICATE},
		{"certificate_expired", SIGN_EXPIRED, SIGN_CLIENT_CERTIFICATE},
		{"certificate_required", SIGN_NONE, SIGN_CLIENT_CERTIFICATE},
		{"encrypted", SIGN_HIDDEN_ALERT, SIGN_NONE},
		{"handshake_failure", SIGN_NONE, SIGN_NO_CIPHER},
		{"insufficient_security", SIGN_NO_CIPHER, SIGN_NO_CIPHER},
		{"protocol_version", SIGN_NO_VERSION, SIGN_NO_VERSION},
		{"unrecognized_name", SIGN_NONE, SIGN_NO_NAME},
	};

	for (size_t i = 0; connection->gave_up && i < ARRAY_SIZE(alerts); i++)
		if (!strcmp(connection->alert, alerts[i].alert))
			return connection->gave_up == PARTY_SENDER ? alerts[i].of_sender
								   : alerts[i].of_server;
	return SIGN_NONE;
}
