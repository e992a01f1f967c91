/* Erases records from a database or from JSON Lines, so that no byte of them stays in the file. */
#pragma once

#include "base/complaint.h"
#include "record/record.h"

/* One of the two is set. */
struct purge_request {
	int64_t before_at;
	const char *event_id;
};

struct purge_result {
	int64_t callbacks, others;
};

/* False after a complaint. */
bool store_purge(const char *path, const struct purge_request *request, struct purge_result *result,
		 complaint *complain);

/* The part of store_purge that is for JSON Lines; `fd` is the file, open for reading. */
bool store_purge_lines(const char *path, int fd, const struct purge_request *request,
		       struct purge_result *result, complaint *complain);
