/* What `doctor` reports: what `trace` would find and see. It attaches nothing and sends nothing. */
#pragma once

#include <sys/stat.h>

#include "discover/survey.h"
#include "elf/inspect.h"

#define CHECKUP_TEXT_SIZE 1024
#define CHECKUP_SERVER_FILES_MAX 8
/* A connection that has waited this long is a problem. */
#define CHECKUP_LONG_WAIT_US 1000000

enum server_place {
	PLACE_EDGE,
	PLACE_BEHIND,
	PLACE_NEARBY, /* listens beside an idle proxy, and may or may not be its app */
};

enum stamp {
	STAMP_ARRIVED,
	STAMP_FIRST_BYTE,
	STAMP_TLS,
	STAMP_EDGE,
	STAMP_RECEIVED,
	STAMP_REPLIED,
	STAMP_HANDLED,
	STAMP_VISIBLE,
	STAMP_COUNT,
};

enum stamp_quality {
	STAMP_EXACT,
	STAMP_INFERRED,
	STAMP_MISSING,
};

struct checkup_file {
	char path[CHECKUP_TEXT_SIZE];
	dev_t device;
	ino_t inode;
	struct inspection inspection;
};

/* The processes that have one name and one place. */
struct checkup_server {
	char name[16];
	enum role role;
	enum server_place place;
	pid_t *pids;
	size_t pid_count;
	size_t files[CHECKUP_SERVER_FILES_MAX]; /* indexes */
	size_t file_count;
	const struct checkup_file *tls_file; /* through which its TLS can be read, or NULL */
	const char *foreign_tls;	     /* else, the TLS that it has and that cannot be */
	bool uses_io_uring, has_io_uring, is_32_bit;
};

struct checkup_finding {
	const char *code;
	bool is_problem; /* or else only a note */
	char text[CHECKUP_TEXT_SIZE];
};

struct checkup {
	struct survey survey;
	struct checkup_server *servers;
	struct checkup_file *files;
	struct survey_waiter *waiters;
	struct checkup_finding *findings;
	size_t server_count, file_count, waiter_count, finding_count;
	bool probe_found[TARGET_PROBE_COUNT];
	struct {
		enum stamp_quality quality;
		const char *why;
	} stamps[STAMP_COUNT];
};

/* Returns 0 whatever it found, or -errno with one line if it could not look. Free it either way. */
int checkup_run(const struct target *target, struct checkup *checkup, char *error,
		size_t error_size);
void checkup_free(struct checkup *checkup);

bool checkup_has_problem(const struct checkup *checkup);
bool checkup_has_finding(const struct checkup *checkup, const char *code);
bool checkup_server_has(const struct checkup *checkup, const struct checkup_server *server,
			enum site_function function);

/* Fills in `stamps` from the rest. */
void checkup_grade_stamps(const struct target *target, struct checkup *checkup);
