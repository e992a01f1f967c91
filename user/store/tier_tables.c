#include "store/tier_tables.h"

bool tier_tables_create(sqlite3 *db)
{
	return sql_run(
		db,
		"DROP TABLE IF EXISTS tries; DROP TABLE IF EXISTS senders;"
		"DROP TABLE IF EXISTS arrivals; DROP TABLE IF EXISTS routes;"
		"DROP TABLE IF EXISTS pairs; DROP TABLE IF EXISTS inners;"
		"DROP TABLE IF EXISTS links; DROP TABLE IF EXISTS fetched;"
		"CREATE TABLE tries (id INTEGER PRIMARY KEY, host, at, name, caller,"
		" may_be_first, body);"
		"CREATE TABLE senders (host, ip, PRIMARY KEY (host, ip)) WITHOUT ROWID;"
		"CREATE TABLE arrivals (host INTEGER PRIMARY KEY, count);"
		"CREATE TABLE routes (inner_host, outer_host, PRIMARY KEY (inner_host, outer_host));"
		"CREATE TABLE pairs (id INTEGER PRIMARY KEY, try, outer_record, inner_record,"
		" outer_host, inner_host, peer_ip, at, hop, is_last, outer_at, has_same_id, evidence,"
		" least_offset, most_offset, offset, support, lends_id);"
		"CREATE TABLE inners (record INTEGER PRIMARY KEY, json);"
		"CREATE TABLE links (inner_record INTEGER PRIMARY KEY, try UNIQUE, outer_record,"
		" outer_host, inner_host, peer_ip, at, hop, is_last, outer_at, has_same_id,"
		" least_offset, most_offset, offset, is_sure);"
		"CREATE TABLE fetched (record INTEGER PRIMARY KEY);"
		"CREATE INDEX links_by_outer ON links (outer_record, try)");
}

void tier_tables_bind(sqlite3_stmt *statement, const int64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		sqlite3_bind_int64(statement, (int)i + 1, values[i]);
}

bool tier_tables_next(struct scratch *scratch, sqlite3_stmt *statement)
{
	int code = sqlite3_step(statement);

	if (code == SQLITE_ROW)
		return true;
	scratch_check(scratch, code == SQLITE_DONE);
	sqlite3_reset(statement);
	return false;
}

bool tier_tables_has_row(struct scratch *scratch, sqlite3_stmt *statement)
{
	bool has_row = tier_tables_next(scratch, statement);

	sqlite3_reset(statement);
	return has_row;
}
