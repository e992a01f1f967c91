/*
 * Makes a file from any release look like schema.h, by comparing the two: there is no list of
 * migrations. What the file has beyond schema.h is left alone. Private to store/.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

/*
 * Adds what the file lacks, and replaces outdated indexes, triggers and views, in one transaction.
 * A file that needs nothing is not locked. After a failure the caller must close the database.
 */
bool upgrade_file(sqlite3 *db);

/*
 * Begins a transaction in which absent columns read as null and absent tables as empty, without a
 * change to the file. Prepare statements after this call; ROLLBACK ends it.
 */
bool upgrade_begin_reading(sqlite3 *db);
