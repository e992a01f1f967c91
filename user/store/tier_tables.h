/* The scratch tables in which tiers are matched, so that memory does not grow with the files. */
#pragma once

#include "store/scratch.h"
#include "store/sql.h"

/*
 * tries     what proxies sent to upstreams that their traces could not follow
 * senders   the addresses from which those proxies got their requests
 * arrivals  how many requests with an event id each host has
 * pairs     a try, and a record on another host that fits it
 * inners    those records
 * links     the pairs that were chosen; one that is not `is_sure` may have swapped with its like
 * routes    the hosts that have links between them
 */
bool tier_tables_create(sqlite3 *db);

/* Binds parameters 1 to N. */
void tier_tables_bind(sqlite3_stmt *statement, const int64_t *values, size_t count);
#define TIER_BIND(statement, ...)                                                                  \
	tier_tables_bind((statement), (const int64_t[]){__VA_ARGS__},                              \
			 sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* Runs a statement that has been bound, and returns whether it gave a row. */
bool tier_tables_has_row(struct scratch *scratch, sqlite3_stmt *statement);

/* Steps a statement. After its last row it is reset, and a failure is told to the scratch. */
bool tier_tables_next(struct scratch *scratch, sqlite3_stmt *statement);
