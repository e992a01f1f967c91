#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/time.h"
#include "cli/read_flags.h"
#include "export/clickhouse_table.h"
#include "export/export.h"
#include "export/otlp_environment.h"
#include "store/snapshot.h"

#define TABLE_LENGTH_MAX 100
#define WAIT_INTERVAL_US (250 * MS_US)

struct options {
	struct store_selection selection;
	struct export_options export;
	bool csv, json, sqlite, schema, wait;
	const char *otlp, *clickhouse, *since, *until;
};

static volatile sig_atomic_t stop;

static const char *set_table(void *field, const char *value)
{
	size_t length = 0;

	while (isalnum((unsigned char)value[length]) || value[length] == '_' ||
	       value[length] == '.')
		length++;
	if (value[length] || length > TABLE_LENGTH_MAX || !isalpha((unsigned char)*value))
		return "TABLE or DATABASE.TABLE, in letters, digits and underscores";
	return cli_set_text(field, value);
}

static const char *set_patience(void *field, const char *value)
{
	const char *wanted = cli_set_duration(field, value);

	/* The courier takes 0 for its default, so --retry-for 0 becomes a microsecond. */
	*(int64_t *)field += !*(int64_t *)field;
	return wanted;
}

#define FIELD(member) offsetof(struct options, member)

static const struct cli_flag flags[] = {
	{"csv", NULL, "print a row for each callback", cli_set_switch, FIELD(csv)},
	{"json", NULL, "print a JSON line for each callback", cli_set_switch, FIELD(json)},
	{"sqlite", NULL, "print a copy of the whole database, even while a trace writes it",
	 cli_set_switch, FIELD(sqlite)},
	{"otlp", "URL", "send traces to http://HOST:4318 (default: $OTEL_EXPORTER_OTLP_ENDPOINT)",
	 cli_set_text, FIELD(otlp)},
	{"clickhouse", "URL", "insert into ClickHouse, as at http://HOST:8123", cli_set_text,
	 FIELD(clickhouse)},
	{"since", "TIME", "leave out earlier callbacks; a time, or an age such as 14d",
	 cli_set_text, FIELD(since)},
	{"until", "TIME", "leave out callbacks from this time on", cli_set_text, FIELD(until)},
	CLI_SELECTION_FLAGS,
	{"callbacks-only", NULL, "leave out the port's other requests", cli_set_switch,
	 FIELD(export.callbacks_only)},
	{"follow", NULL, "go on as the database grows, and resume after a restart", cli_set_switch,
	 FIELD(export.follow)},
	{"wait", NULL, "with --follow: if the database does not exist yet, wait for it",
	 cli_set_switch, FIELD(wait)},
	{"cursor", "FILE", "keep the place here (default with --follow: beside the database)",
	 cli_set_text, FIELD(export.cursor_path)},
	{"retry-for", "DURATION",
	 "give up after an outage this long (default: 1m, or 5s if never reached)", set_patience,
	 FIELD(export.courier.patience_us)},
	{"headers", "FILE", "add these Name: value lines, such as credentials, to each request",
	 cli_set_text, FIELD(export.courier.headers_path)},
	{"cacert", "FILE", "trust this certificate authority", cli_set_text,
	 FIELD(export.courier.cacert)},
	{"accept-empty", NULL, "take an OTLP receiver's empty 2xx for an acknowledgement",
	 cli_set_switch, FIELD(export.courier.accepts_empty)},
	{"service", "NAME", "OTLP's service.name (default: $OTEL_SERVICE_NAME, or hooklag)",
	 cli_set_text, FIELD(export.service)},
	{"table", "NAME", "ClickHouse's table (default: hooklag_callbacks)", set_table,
	 FIELD(export.table)},
	{"schema", NULL, "only print the SQL that creates that table", cli_set_switch,
	 FIELD(schema)},
	{0},
};

static void on_signal(int number)
{
	(void)number;
	stop = 1;
}

static bool export_files(const struct options *options, char **paths, size_t count)
{
	struct store_query query = {.types = STORE_TYPE(RECORD_CALLBACK)};

	if (!cli_read_range(options->since, options->until, NULL, &query))
		return false;

	struct store *store = cli_open_store(paths, count, &options->selection);

	if (!store)
		return false;

	bool done = export_store(&options->export, store, &query);

	if (done && options->export.callbacks_only && store_scope(store) == SCOPE_UNRECOGNISED)
		cli_warn("no callback was recognised, so nothing was exported; give --path, or "
			 "leave out --callbacks-only");
	cli_close_store(store);
	return done;
}

/* A copy is whole, so any other flag would be passed over in silence. */
static int print_copy(int argc, char **argv, int first)
{
	if (argc - first != 1 || first - !strcmp(argv[first - 1], "--") != 2)
		return cli_fail(
			"--sqlite copies one whole database; give that file, and no other flag");
	if (isatty(STDOUT_FILENO))
		return cli_fail("a terminal would garble the copy; redirect it to a file, and give "
				"docker or kubectl no -t");
	return snapshot_write(argv[first], stdout, cli_warn) ? CLI_DONE : CLI_CANNOT_RUN;
}

/* A trace's new file is empty until it has its tables. */
static bool is_still_to_come(const char *database)
{
	struct stat status;

	return stat(database, &status) ? errno == ENOENT : !status.st_size;
}

static bool resume(const struct options *options, const char *database)
{
	struct export_options export = options->export;
	/* The batch in flight is finished and its place saved. A second signal does not wait. */
	const struct sigaction action = {.sa_handler = on_signal,
					 .sa_flags = SA_RESETHAND | SA_RESTART};
	const char *url = export.courier.url ? export.courier.url : "";
	char path[PATH_MAX];

	/* Each destination has a cursor of its own, so a new one gets everything. */
	snprintf(path, sizeof(path), "%s.%s-%08x.cursor", database, export.format->name,
		 XXH32(url, strlen(url), XXH32(export.table, strlen(export.table), 0)));
	if (!export.cursor_path)
		export.cursor_path = path;
	if (export.follow && !export.courier.patience_us)
		export.courier.patience_us = COURIER_FOREVER;
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (options->wait && is_still_to_come(database))
		cli_warn("waiting for a trace to make %s", database);
	while (options->wait && !stop && is_still_to_come(database))
		courier_pause(&stop, WAIT_INTERVAL_US);
	return stop || export_from_cursor(&export, database, &options->selection);
}

/* With an endpoint in the environment, --otlp needs no URL. Takes such a flag out of `argv`. */
static bool take_bare_otlp(int *argc, char **argv)
{
	for (int i = 1; i < *argc && strcmp(argv[i], "--") != 0; i++) {
		if (!strcmp(argv[i], "--otlp") && (i + 1 == *argc || !strstr(argv[i + 1], "://"))) {
			memmove(&argv[i], &argv[i + 1], (*argc - i) * sizeof(*argv));
			--*argc;
			return true;
		}
	}
	return false;
}

static int run(int argc, char **argv)
{
	struct options options = {.export = {.courier = {.stop = &stop, .complain = cli_warn},
					     .table = "hooklag_callbacks"}};
	struct export_options *export = &options.export;
	bool is_bare = otlp_environment_has_endpoint() && take_bare_otlp(&argc, argv);
	int first = cli_parse(&cli_export, argc, argv, &options);
	int destinations =
		options.csv + options.json + (options.otlp || is_bare) + !!options.clickhouse;

	if (options.sqlite)
		return print_copy(argc, argv, first);
	if (options.schema) {
		clickhouse_table_print_schema(stdout, export->table);
		return CLI_DONE;
	}
	if (destinations > 1 || (!destinations && !otlp_environment_has_endpoint()))
		return cli_fail("export needs one destination; give --csv, --json, --otlp URL or "
				"--clickhouse URL");
	if (export->callbacks_only && options.selection.all_requests)
		return cli_fail("--callbacks-only and --all-requests do not combine; choose one");
	if (options.wait && !export->follow)
		return cli_fail("--wait is only for --follow; add that, or leave it out");
	if (first == argc)
		return cli_fail("export needs a file; give one that trace --db or --json wrote");
	export->format = options.csv	      ? &export_csv
			 : options.json	      ? &export_json
			 : options.clickhouse ? &export_clickhouse
					      : &export_otlp;
	export->courier.url = options.otlp ? options.otlp : options.clickhouse;
	if (export->format == &export_otlp && !otlp_environment_apply(export))
		return CLI_CANNOT_RUN;
	if (export->format != &export_otlp && export->courier.accepts_empty)
		return cli_fail("--accept-empty is only for OTLP; leave it out");
	if (!export->follow && !export->cursor_path)
		return export_files(&options, argv + first, argc - first) ? CLI_DONE
									  : CLI_CANNOT_RUN;
	if (options.since || options.until)
		return cli_fail(
			"a cursor covers the whole database; leave out --since and --until");
	if (argc - first > 1)
		return cli_fail("a cursor follows one database; run an export for each");
	return resume(&options, argv[first]) ? CLI_DONE : CLI_CANNOT_RUN;
}

const struct cli_command cli_export = {
	.name = "export",
	.usage = "[FLAGS] FILE...",
	.summary = "Send recorded callbacks to a spreadsheet, a tracing back end or ClickHouse",
	.flags = flags,
	.examples = "  hooklag export --csv callbacks.db > callbacks.csv\n"
		    "  hooklag export --otlp http://tempo:4318 callbacks.db\n"
		    "  hooklag export --clickhouse http://clickhouse:8123 --follow callbacks.db\n",
	.run = run,
};
