/* The surveyed processes, grouped into servers, and what can be probed in their files. */
#pragma once

#include "base/file.h"
#include "discover/surveyed.h"
#include "doctor/findings.h"
#include "elf/library.h"
#include "elf/sites.h"

#define DOCTOR_SERVER_FILES_MAX 8

enum doctor_place {
	PLACE_EDGE,
	PLACE_BEHIND,
	PLACE_NEARBY, /* listens beside an idle proxy, and may or may not be its app */
	PLACE_COUNT,
};

extern const char *const doctor_place_names[];

struct doctor_file {
	char path[DOCTOR_TEXT_SIZE];
	struct file_identity identity;
	struct sites sites;
};

/* The processes that have one name, one place, one role and one container. */
struct doctor_server {
	char name[16];
	struct container container;
	enum role role;
	bool has_role_by_request; /* `role` is then the likelier of the two */
	enum proxy_use use;
	enum doctor_place place;
	pid_t *pids;
	size_t pid_count;
	size_t files[DOCTOR_SERVER_FILES_MAX]; /* indexes in the files of all servers */
	size_t file_count;
	const struct doctor_file *tls_file; /* through which its TLS can be read, or NULL */
	const char *unreadable_tls; /* if there is none, the name of its TLS library; or NULL */
	bool uses_io_uring, has_io_uring, is_32_bit;
};

struct doctor_servers {
	struct doctor_server *list;
	struct doctor_file *files; /* each once, though several servers map it */
	size_t count, file_count;
};

/* If the survey has only proxies, and cannot tell what is behind them, their neighbours are listed
 * too. */
void doctor_servers_find(struct doctor_servers *servers, const struct target *target,
			 const struct survey *survey, struct doctor_findings *findings);
void doctor_servers_free(struct doctor_servers *servers);

/* The container of a server's process. Its members are all null for any other pid. */
const struct container *doctor_servers_container(const struct doctor_servers *servers, pid_t pid);

/* Whether an earlier file has the same path and probes, as another container's copy does. */
bool doctor_file_is_repeat(const struct doctor_servers *servers, size_t index);

/* Whether one of the server's files has a site for this function of a library. */
bool doctor_server_has(const struct doctor_servers *servers, const struct doctor_server *server,
		       const struct library_function *function);

/*
 * Writes the next of a file's USDT probes as --entry takes it, and moves `rest` past it. `rest`
 * starts as the file's `usdt_probes`. False at the end.
 */
#define DOCTOR_SPEC_SIZE (2 * DOCTOR_TEXT_SIZE)
bool doctor_file_next_probe(const struct doctor_file *file, const char **rest,
			    char spec[DOCTOR_SPEC_SIZE]);
