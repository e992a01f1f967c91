#include "doctor/stamps.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "elf/libraries.h"

const char *const doctor_stamp_names[] = {
	"arrived_at",  "first_byte_at", "tls_at",     "edge_at",
	"received_at", "replied_at",	"handled_at", "visible_at",
};
ARRAY_COVERS(doctor_stamp_names, STAMP_COUNT);

const char *const doctor_quality_names[] = {"exact", "inferred", "missing"};
ARRAY_COVERS(doctor_quality_names, STAMP_QUALITY_COUNT);

/* Findings that leave no record at all. */
static const struct {
	const char *code, *why;
} blinding[] = {
	{"kernel", "this kernel cannot be traced"},	{"btf", "this kernel cannot be traced"},
	{"no_listener", "nothing listens on the port"}, {"io_uring", "the server uses io_uring"},
	{"32_bit", "the server is a 32-bit program"},
};

struct grading {
	struct doctor_stamp *stamps;
	const struct doctor_servers *servers;
	const struct doctor_findings *findings;
};

static void grade(struct grading *grading, enum doctor_time stamp, enum doctor_quality quality,
		  const char *why)
{
	grading->stamps[stamp].quality = quality;
	snprintf(grading->stamps[stamp].why, sizeof(grading->stamps[stamp].why), "%s", why);
}

/* Adds to the reason that `grade` gave. */
static void add_why(struct grading *grading, enum doctor_time stamp, const char *words)
{
	char *why = grading->stamps[stamp].why;

	snprintf(why + strlen(why), sizeof(grading->stamps[stamp].why) - strlen(why), "%s", words);
}

static bool can_probe(const struct grading *grading)
{
	return !doctor_findings_have(grading->findings, "uprobes") &&
	       !doctor_findings_have(grading->findings, "fanotify");
}

/* The TLS function of the server whose exit shows that a handshake has ended, or NULL. */
static const struct library_function *handshake_of(const struct grading *grading,
						   const struct doctor_server *server)
{
	for (size_t i = 0; i < libraries_count; i++) {
		for (int f = 0; f < library_function_count(libraries[i]); f++) {
			const struct library_function *function = &libraries[i]->functions[f];

			/* The exit of Go's only ends its session's state, and makes no stamp. */
			if (function->call == TLS_HANDSHAKE && function->needs_exits &&
			    libraries[i]->lookup != LIBRARY_BY_GO_TABLE &&
			    doctor_server_has(grading->servers, server, function))
				return function;
		}
	}
	return NULL;
}

static void grade_tls(struct grading *grading)
{
	const struct doctor_server *edge = NULL;

	for (size_t i = 0; i < grading->servers->count && !edge; i++)
		if (grading->servers->list[i].place == PLACE_EDGE &&
		    grading->servers->list[i].tls_file)
			edge = &grading->servers->list[i];

	const struct library_function *handshake =
		edge && edge->role == ROLE_PROXY ? handshake_of(grading, edge) : NULL;

	if (!edge) {
		grade(grading, STAMP_TLS, STAMP_MISSING,
		      "no TLS library that can be read; plain HTTP has no handshake");
	} else if (!can_probe(grading)) {
		grade(grading, STAMP_TLS, STAMP_MISSING, "no uprobe can be placed on this host");
	} else if (handshake) {
		grade(grading, STAMP_TLS, STAMP_EXACT, handshake->name);
		add_why(grading, STAMP_TLS, " returns, if the port speaks TLS");
	} else {
		grade(grading, STAMP_TLS, STAMP_INFERRED,
		      "from the handshake's last bytes, if the port speaks TLS");
	}
}

static bool an_app_has(const struct grading *grading, const struct library_function *function)
{
	for (size_t i = 0; can_probe(grading) && i < grading->servers->count; i++)
		if (grading->servers->list[i].role == ROLE_APP &&
		    grading->servers->list[i].place != PLACE_NEARBY &&
		    doctor_server_has(grading->servers, &grading->servers->list[i], function))
			return true;
	return false;
}

/* Why the app behind a proxy cannot be seen, or NULL. */
static const char *why_app_is_unseen(const struct grading *grading)
{
	if (doctor_findings_have(grading->findings, "io_uring_behind"))
		return "the app uses io_uring";
	return doctor_findings_have(grading->findings, "32_bit_behind")
		       ? "the app is a 32-bit program"
		       : NULL;
}

/* The library's function that is a handler's entry, or NULL. */
static const struct library_function *entry_of(const struct library *library)
{
	for (int f = 0; f < library_function_count(library); f++)
		if (library->functions[f].stamp_source)
			return &library->functions[f];
	return NULL;
}

static void grade_first_read(struct grading *grading)
{
	bool app_is_unknown = doctor_findings_have(grading->findings, "app_not_connected");
	const char *before = ", unless it is ";

	grade(grading, STAMP_RECEIVED, STAMP_INFERRED, "the app's first read");
	for (size_t i = 0; app_is_unknown && i < libraries_count; i++) {
		if (!entry_of(libraries[i]))
			continue;
		add_why(grading, STAMP_RECEIVED, before);
		add_why(grading, STAMP_RECEIVED, libraries[i]->name);
		before = " or ";
	}
	add_why(grading, STAMP_RECEIVED, "; --entry names its handler");
}

static void grade_entry(struct grading *grading)
{
	if (why_app_is_unseen(grading)) {
		grade(grading, STAMP_RECEIVED, STAMP_MISSING, why_app_is_unseen(grading));
		return;
	}
	grade_first_read(grading);
	/* Where the apps have several built-in entries, the last in the table is named. */
	for (size_t i = 0; i < libraries_count; i++) {
		const struct library_function *entry = entry_of(libraries[i]);

		if (entry && an_app_has(grading, entry))
			grade(grading, STAMP_RECEIVED, STAMP_EXACT, entry->stamp_source);
	}
}

static void grade_probes(struct grading *grading, const struct target *target,
			 const bool found[TARGET_PROBE_COUNT])
{
	/* By enum target_probe. */
	static const struct {
		enum doctor_time stamp;
		const char *why;
	} probes[] = {
		{STAMP_RECEIVED, "the --entry probe"},
		{STAMP_HANDLED, "the --done probe"},
		{STAMP_VISIBLE, "the --visible probe"},
	};
	ARRAY_COVERS(probes, TARGET_PROBE_COUNT);

	for (size_t i = 0; i < TARGET_PROBE_COUNT; i++) {
		if (found[i] && can_probe(grading))
			grade(grading, probes[i].stamp, STAMP_EXACT, probes[i].why);
		else if (target->probes[i])
			grade(grading, probes[i].stamp, STAMP_MISSING,
			      "its probe cannot be attached");
	}
}

/* Only the times of the encrypted bytes are known. The user's probes still fire. */
static void grade_encrypted(struct grading *grading)
{
	grade(grading, STAMP_TLS, STAMP_INFERRED, "from the handshake's last bytes");
	grade(grading, STAMP_FIRST_BYTE, STAMP_INFERRED,
	      "the first encrypted bytes of a request arrive");
	grade(grading, STAMP_EDGE, STAMP_INFERRED, "the port's process reads those bytes");
	grade(grading, STAMP_REPLIED, STAMP_INFERRED, "its last write before the next request");
}

void doctor_stamps_grade(struct doctor_stamp stamps[STAMP_COUNT], const struct target *target,
			 const bool probe_found[TARGET_PROBE_COUNT],
			 const struct doctor_servers *servers,
			 const struct doctor_findings *findings)
{
	struct grading *grading = &(struct grading){stamps, servers, findings};

	grade(grading, STAMP_ARRIVED, STAMP_EXACT, "the SYN or the request reaches the kernel");
	grade(grading, STAMP_FIRST_BYTE, STAMP_EXACT,
	      "the request's first packet reaches the kernel");
	grade_tls(grading);
	grade(grading, STAMP_EDGE, STAMP_EXACT, "the port's process reads the request");
	grade_entry(grading);
	grade(grading, STAMP_REPLIED, STAMP_EXACT, "the port's process writes the response");
	if (why_app_is_unseen(grading))
		grade(grading, STAMP_HANDLED, STAMP_MISSING, why_app_is_unseen(grading));
	else
		grade(grading, STAMP_HANDLED, STAMP_INFERRED,
		      "the app's response; --done names work that ends later");
	grade(grading, STAMP_VISIBLE, STAMP_MISSING, "needs --visible");
	if (doctor_findings_have(findings, "tls_unreadable"))
		grade_encrypted(grading);
	grade_probes(grading, target, probe_found);

	for (size_t i = 0; i < ARRAY_SIZE(blinding); i++)
		if (doctor_findings_have(grading->findings, blinding[i].code))
			for (enum doctor_time stamp = 0; stamp < STAMP_COUNT; stamp++)
				grade(grading, stamp, STAMP_MISSING, blinding[i].why);
}
