#include "store/upgrade.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "store/schema.h"
#include "store/sql.h"

/* SQLite keeps the text of each CREATE, so a comment in it can hold the object's revision. */
#define REVISION_START "/* revision "

/* has_column() looks at SQLite's copy of the schema, which only a query brings up to date. */
static bool load_schema(sqlite3 *db)
{
	return sql_run(db, "SELECT 1 FROM main.sqlite_master LIMIT 1");
}

static bool has_column(sqlite3 *db, const struct schema_table *table, const char *column)
{
	return sqlite3_table_column_metadata(db, "main", table->name, column, NULL, NULL, NULL,
					     NULL, NULL) == SQLITE_OK;
}

static bool has_table(sqlite3 *db, const struct schema_table *table)
{
	return has_column(db, table, NULL);
}

/* `schema` is "main" for the file, or "temp" for this connection alone. */
static void plan_new_table(sqlite3_str *plan, const char *schema, const struct schema_table *table)
{
	sqlite3_str_appendf(plan, "CREATE TABLE %s.%s (\n  %s", schema, table->name, table->keys);
	for (size_t i = 0; i < table->fields->count; i++)
		sqlite3_str_appendf(plan, ",\n  [%s] %s", table->fields->fields[i].column,
				    schema_column_type(&table->fields->fields[i]));
	if (table->constraint)
		sqlite3_str_appendf(plan, ",\n  %s", table->constraint);
	sqlite3_str_appendall(plan, table->without_rowid ? ") WITHOUT ROWID;" : ");");
}

static void plan_table(sqlite3_str *plan, sqlite3 *db, const struct schema_table *table)
{
	if (!has_table(db, table)) {
		plan_new_table(plan, "main", table);
		if (table->first_row)
			sqlite3_str_appendf(plan, "INSERT INTO %s VALUES (%s);", table->name,
					    table->first_row);
		return;
	}
	for (size_t i = 0; i < table->fields->count; i++) {
		const struct field *field = &table->fields->fields[i];

		if (!has_column(db, table, field->column))
			sqlite3_str_appendf(plan, "ALTER TABLE %s ADD COLUMN [%s] %s;", table->name,
					    field->column, schema_column_type(field));
	}
}

static char *object_sql(const struct schema_object *object)
{
	if (!object->revision)
		return sqlite3_mprintf("CREATE %s %s %s", object->type, object->name, object->sql);
	return sqlite3_mprintf("CREATE %s %s " REVISION_START "%d */ %s", object->type,
			       object->name, object->revision, object->sql);
}

static long revision_in(const char *sql)
{
	const char *comment = strstr(sql, REVISION_START);

	return comment ? strtol(comment + strlen(REVISION_START), NULL, 10) : 0;
}

static bool plan_object(sqlite3_str *plan, sqlite3 *db, const struct schema_object *object)
{
	sqlite3_stmt *find =
		sql_prepare(db, "SELECT sql FROM main.sqlite_master WHERE name = %Q", object->name);

	if (!find)
		return false;

	const char *stored = sqlite3_step(find) == SQLITE_ROW
				     ? (const char *)sqlite3_column_text(find, 0)
				     : NULL;
	char *wanted = memory_checked(object_sql(object));

	if (!stored || (strcmp(stored, wanted) != 0 && revision_in(stored) <= object->revision))
		sqlite3_str_appendf(plan, "DROP %s IF EXISTS %s; %s;", object->type, object->name,
				    wanted);
	sqlite3_free(wanted);
	return sqlite3_finalize(find) == SQLITE_OK;
}

/* Appends the statements that the file needs, which may be none. */
static bool plan_upgrade(sqlite3_str *plan, sqlite3 *db)
{
	int64_t version;

	if (!load_schema(db) || !sql_integer(db, "PRAGMA user_version", &version))
		return false;
	if (version > SCHEMA_VERSION)
		return true;
	for (int i = 0; i < SCHEMA_TABLE_COUNT; i++)
		plan_table(plan, db, &schema_tables[i]);
	for (const struct schema_object *object = schema_objects; object->name; object++)
		if (!plan_object(plan, db, object))
			return false;
	if (version < SCHEMA_VERSION)
		sqlite3_str_appendf(plan, "PRAGMA user_version = %d; PRAGMA application_id = %d;",
				    SCHEMA_VERSION, SCHEMA_APPLICATION_ID);
	return true;
}

static bool run_plan(sqlite3_str *plan, sqlite3 *db)
{
	if (sqlite3_str_errcode(plan) != SQLITE_OK)
		memory_exhausted();
	return sql_run(db, "%s", sqlite3_str_value(plan) ?: "");
}

bool upgrade_file(sqlite3 *db)
{
	sqlite3_str *plan = sqlite3_str_new(NULL);
	bool good = plan_upgrade(plan, db);

	if (good && sqlite3_str_length(plan)) {
		/* Planned again under the lock, since another writer may have upgraded it first. */
		sqlite3_str_reset(plan);
		good = sql_run(db, "BEGIN IMMEDIATE") && plan_upgrade(plan, db) &&
		       run_plan(plan, db) && sql_run(db, "COMMIT");
	}
	sqlite3_free(sqlite3_str_finish(plan));
	return good;
}

/* SQLite looks a name up among temporary objects first, and still uses indexes through a view. */
static void plan_stand_in(sqlite3_str *plan, sqlite3 *db, const struct schema_table *table)
{
	size_t absent = 0;

	if (!has_table(db, table)) {
		plan_new_table(plan, "temp", table);
		return;
	}
	for (size_t i = 0; i < table->fields->count; i++) {
		const char *column = table->fields->fields[i].column;

		if (has_column(db, table, column))
			continue;
		if (!absent++)
			sqlite3_str_appendf(plan, "CREATE TEMP VIEW %s AS SELECT *", table->name);
		sqlite3_str_appendf(plan, ", NULL AS [%s]", column);
	}
	if (absent)
		sqlite3_str_appendf(plan, " FROM main.%s;", table->name);
}

bool upgrade_begin_reading(sqlite3 *db)
{
	if (!sql_run(db, "BEGIN") || !load_schema(db))
		return false;

	sqlite3_str *plan = sqlite3_str_new(NULL);

	for (int i = 0; i < SCHEMA_TABLE_COUNT; i++)
		plan_stand_in(plan, db, &schema_tables[i]);

	bool good = run_plan(plan, db);

	sqlite3_free(sqlite3_str_finish(plan));
	return good;
}
