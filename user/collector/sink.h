/* What an output of a trace implements. A new one is a sink_NAME.c and an entry in sinks.c. */
#pragma once

#include "base/complaint.h"
#include "collector/settings.h"
#include "diagnose/diagnosis.h"
#include "diagnose/running.h"
#include "record/earlier.h"
#include "record/open.h"
#include "record/record.h"

struct console;
struct event_base;
struct keeper;
struct store_health;

/* The struct lasts only for the call to `open`. What it points to outlives the sink. */
struct sink_setup {
	const struct collector_settings *settings;
	struct event_base *base;
	struct console *console;
	const enum scope *scope;     /* which requests are judged at the moment */
	struct keeper *keeper;	     /* of the database */
	struct store_health *health; /* the database's sink keeps it up to date */
	complaint *complain;	     /* for a failure to open; later messages go to console_warn */
	int earlier_fd;		     /* the attachment's, or 0 without one */
	bool is_verdict_shown;	     /* some sink of this trace has `shows_verdict` */
};

/* What is known at one look, and valid only during the call. */
struct sink_present {
	const struct open_callbacks *open;
	struct earlier_requests earlier; /* filled in before any other sink weighs */
	struct running_verdict running;
	bool are_rows_held; /* the table has yet to show or drop some of what has been judged */
};

/* What is known once the last record has been added. */
struct sink_ending {
	struct record summary;
	struct verdict verdict;
	int64_t elapsed_us;
};

/* The records that a sink could not take. Each is in one of the two counts. */
struct sink_loss {
	int64_t evidence;
	int64_t other_requests; /* see sorter_is_no_evidence */
};

/*
 * The functions are called in the order below, all on the loop's thread. `state` is what `open`
 * returned. Only `open`, `add` and `close` are required.
 */
struct sink {
	/* Without it, every trace has this sink. */
	bool (*is_wanted)(const struct collector_settings *settings);
	/* Runs before the sandbox: open every file and socket here. NULL after a complaint. */
	void *(*open)(const struct sink_setup *setup);
	/* Runs in the sandbox, as all the rest do: start threads here. False after a complaint. */
	bool (*start)(void *state);
	/* The trace has been announced on stderr, and no record has come yet. */
	void (*begin)(void *state);

	/* Takes each record but the summary. It must not wait: what cannot be taken is lost. */
	record_sink *add;
	/* The first callback has been recognised: the other requests so far are no longer judged.
	 */
	void (*narrow)(void *state);
	/* Runs about ten times a second. */
	void (*tick)(void *state);
	/* Twice a second: fills in this sink's part of the present. */
	void (*weigh)(void *state, struct sink_present *present);
	/* Takes the present, once every sink has weighed it. */
	void (*show)(void *state, const struct sink_present *present);
	/* Every record of this period has been added. The same `from_at` again extends it. */
	void (*cover)(void *state, int64_t from_at, int64_t to_at);
	/* At its latest look, the attacher found servers in this many network namespaces. */
	void (*look)(void *state, int64_t servers, int64_t looked_mono_us);
	/* The records lost since the last call. They become a `loss` record with `loss_where`. */
	struct sink_loss (*take_lost)(void *state);

	/* The sources have ended. Settles what is queued, so that the last take_lost is right. */
	void (*flush)(void *state);
	/* Fills in this sink's part of the ending. */
	void (*conclude)(void *state, struct sink_ending *ending);
	/* Takes the ending, once every sink has concluded. */
	void (*finish)(void *state, const struct sink_ending *ending);
	/* Also runs if the trace fails to start, straight after `open` or `start`. */
	void (*close)(void *state);

	const char *loss_where;
	bool keeps_records;   /* it judges nothing, and --callbacks-only applies to it */
	bool outlasts_stdout; /* it is worth tracing for this sink alone, if stdout fails */
	bool shows_verdict;   /* it reads `running` in the present, which is otherwise not made */
};
