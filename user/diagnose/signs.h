/*
 * A sign is the detail of a symptom that decides what to do about it: the status of a refusal, how
 * an upstream failed, the alert that ended a handshake. advice.c has the words for each.
 */
#pragma once

#include "diagnose/catalogue.h"

/* clang-format off */
enum sign {
	SIGN_NONE,
	/* Of an answer. */
	SIGN_REDIRECT, SIGN_BAD_REQUEST, SIGN_UNAUTHORISED, SIGN_FORBIDDEN, SIGN_NO_ROUTE,
	SIGN_TOO_LARGE, SIGN_WRONG_TYPE, SIGN_CSRF, SIGN_INVALID, SIGN_THROTTLED, SIGN_APP_ERROR,
	SIGN_WRONG_ANSWER, SIGN_APP_CLOSED, SIGN_SENDER_LEFT,
	SIGN_EDGE_MALFORMED, SIGN_EDGE_DENIED, SIGN_EDGE_UNAVAILABLE, SIGN_EDGE_TIMED_OUT,
	/* Of an upstream. */
	SIGN_REFUSED, SIGN_CLOSED, SIGN_SILENT, SIGN_ERRED, SIGN_UNUSABLE, SIGN_UNTRIED,
	SIGN_SLOW_CONNECT, SIGN_STALE, SIGN_STALE_UNSEEN, SIGN_PINNED,
	SIGN_ELSEWHERE, SIGN_HERE, SIGN_BETWEEN_HOSTS, SIGN_UNJOINED,
	/* Of a wait. */
	SIGN_HELD, SIGN_UNHELD, SIGN_UNREAD, SIGN_SLOW_READER, SIGN_RESENT_ANSWER, SIGN_RESENT_SYN,
	/* Of what the app waited for. */
	SIGN_CALLS_ITSELF, SIGN_RESOLVER, SIGN_SILENT_RESOLVER, SIGN_DATABASE, SIGN_MANY_CALLS,
	SIGN_UNANSWERED, SIGN_UNCONNECTED, SIGN_CHILD, SIGN_STOPPED, SIGN_FROZEN, SIGN_COLLECTING,
	SIGN_QUOTA, SIGN_SHARED_QUOTA, SIGN_HELD_BY_WORK,
	/* Of a failed handshake. */
	SIGN_UNTRUSTED, SIGN_EXPIRED, SIGN_HIDDEN_ALERT, SIGN_NO_CIPHER, SIGN_NO_VERSION,
	SIGN_NO_NAME, SIGN_CLIENT_CERTIFICATE,
	SIGN_COUNT
};
/* clang-format on */

enum sign signs_of_callback(const struct callback *callback, enum symptom symptom);
enum sign signs_of_connection(const struct connection_record *connection);
