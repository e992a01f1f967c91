/*
 * The requests that a survey's apps have read and left unanswered for seconds, from the kernel's
 * present state. It attaches nothing, and reads no byte of a request.
 */
#pragma once

#include "discover/surveyed.h"
#include "record/earlier.h"

/* A server for whose answer an app waits. */
struct awaited {
	char address[RECORD_ADDRESS_SIZE];
	char process[16]; /* or "" */
	enum service service;
};

/* One connection, which in HTTP/2 may carry several requests. */
struct unanswered {
	uint32_t inode;
	pid_t pid;
	char process[16];
	size_t listener;	/* an index in the survey, or SIZE_MAX */
	struct endpoint sender; /* its port is 0 on a unix socket */
	int64_t age_us;		/* at least */
	enum evidence evidence; /* EVIDENCE_NULL if it is only possible */
	bool is_passed_on; /* the process is a proxy, and the app is the peer, on another host */
	bool sender_has_left;
	size_t peer;		     /* an index in `peers`, or SIZE_MAX */
	bool awaits_lock;	     /* on a file, and then it has no peer */
	enum evidence wait_evidence; /* that the process waits for either of those */
};

/* A query to a database that has waited for seconds, and that no request was found for. */
struct stray_query {
	uint32_t inode;
	char process[16];
	size_t peer;
	int64_t age_us;
};

/* Starts as all zeroes. */
struct unanswered_look {
	struct unanswered *list; /* oldest first */
	struct stray_query *queries;
	struct awaited *peers;
	size_t count, query_count, peer_count;
	int64_t at_mono_us;
};

void unanswered_find(struct unanswered_look *look, const struct survey *survey);
/* Restores the order of the list. */
void unanswered_sort(struct unanswered_look *look);
void unanswered_free(struct unanswered_look *look);

/* "PostgreSQL (postgres) at 127.0.0.1:5432", or as much of that as is known. Escape it. */
#define AWAITED_TEXT_SIZE EARLIER_PEER_SIZE
char *unanswered_name_peer(char out[AWAITED_TEXT_SIZE], const struct awaited *peer);
