/* Which of a record's times will be exact, inferred or missing, and why. */
#include "base/array.h"
#include "doctor/doctor.h"

/* Findings that leave no record at all. */
static const struct {
	const char *code, *why;
} blinding[] = {
	{"kernel", "this kernel cannot be traced"},
	{"btf", "this kernel cannot be traced"},
	{"no_listener", "nothing listens on the port"},
	{"tls_unreadable", "the port's TLS cannot be read"},
	{"io_uring", "the server uses io_uring"},
	{"32_bit", "the server is a 32-bit program"},
};

static void grade(struct checkup *checkup, enum stamp stamp, enum stamp_quality quality,
		  const char *why)
{
	checkup->stamps[stamp].quality = quality;
	checkup->stamps[stamp].why = why;
}

static bool can_probe(const struct checkup *checkup)
{
	return !checkup_has_finding(checkup, "uprobes") &&
	       !checkup_has_finding(checkup, "fanotify");
}

static void grade_tls(struct checkup *checkup)
{
	const struct checkup_server *edge = NULL;

	for (size_t i = 0; i < checkup->server_count && !edge; i++)
		if (checkup->servers[i].place == PLACE_EDGE && checkup->servers[i].tls_file)
			edge = &checkup->servers[i];
	if (!edge)
		grade(checkup, STAMP_TLS, STAMP_MISSING,
		      "no TLS library that can be read; plain HTTP has no handshake");
	else if (!can_probe(checkup))
		grade(checkup, STAMP_TLS, STAMP_MISSING, "no uprobe can be placed on this host");
	else if (edge->role == ROLE_PROXY && checkup_server_has(checkup, edge, SITE_SSL_HANDSHAKE))
		grade(checkup, STAMP_TLS, STAMP_EXACT,
		      "SSL_do_handshake returns, if the port speaks TLS");
	else
		grade(checkup, STAMP_TLS, STAMP_INFERRED,
		      "from the handshake's last bytes, if the port speaks TLS");
}

static bool an_app_has(const struct checkup *checkup, enum site_function function)
{
	for (size_t i = 0; can_probe(checkup) && i < checkup->server_count; i++)
		if (checkup->servers[i].role == ROLE_APP &&
		    checkup->servers[i].place != PLACE_NEARBY &&
		    checkup_server_has(checkup, &checkup->servers[i], function))
			return true;
	return false;
}

/* Why the app behind a proxy cannot be seen, or NULL. */
static const char *why_app_is_unseen(const struct checkup *checkup)
{
	if (checkup_has_finding(checkup, "io_uring_behind"))
		return "the app uses io_uring";
	return checkup_has_finding(checkup, "32_bit_behind") ? "the app is a 32-bit program" : NULL;
}

static void grade_entry(struct checkup *checkup)
{
	if (why_app_is_unseen(checkup))
		grade(checkup, STAMP_RECEIVED, STAMP_MISSING, why_app_is_unseen(checkup));
	else if (an_app_has(checkup, SITE_PHP_STARTUP))
		grade(checkup, STAMP_RECEIVED, STAMP_EXACT, "PHP's request__startup probe");
	else if (an_app_has(checkup, SITE_GO_SERVE_HTTP))
		grade(checkup, STAMP_RECEIVED, STAMP_EXACT, "Go's ServeHTTP");
	else if (checkup_has_finding(checkup, "app_not_connected"))
		grade(checkup, STAMP_RECEIVED, STAMP_INFERRED,
		      "the app's first read, unless it is Go or PHP; --entry names its handler");
	else
		grade(checkup, STAMP_RECEIVED, STAMP_INFERRED,
		      "the app's first read; --entry names its handler");
}

static void grade_probes(const struct target *target, struct checkup *checkup)
{
	static const struct {
		enum stamp stamp;
		const char *why;
	} probes[TARGET_PROBE_COUNT] = {
		[TARGET_ENTRY] = {STAMP_RECEIVED, "the --entry probe"},
		[TARGET_DONE] = {STAMP_HANDLED, "the --done probe"},
		[TARGET_VISIBLE] = {STAMP_VISIBLE, "the --visible probe"},
	};

	for (size_t i = 0; i < TARGET_PROBE_COUNT; i++) {
		if (checkup->probe_found[i] && can_probe(checkup))
			grade(checkup, probes[i].stamp, STAMP_EXACT, probes[i].why);
		else if (target->probes[i])
			grade(checkup, probes[i].stamp, STAMP_MISSING,
			      "its probe cannot be attached");
	}
}

void checkup_grade_stamps(const struct target *target, struct checkup *checkup)
{
	grade(checkup, STAMP_ARRIVED, STAMP_EXACT, "the SYN or the request reaches the kernel");
	grade(checkup, STAMP_FIRST_BYTE, STAMP_EXACT,
	      "the request's first packet reaches the kernel");
	grade_tls(checkup);
	grade(checkup, STAMP_EDGE, STAMP_EXACT, "the port's process reads the request");
	grade_entry(checkup);
	grade(checkup, STAMP_REPLIED, STAMP_EXACT, "the port's process writes the response");
	if (why_app_is_unseen(checkup))
		grade(checkup, STAMP_HANDLED, STAMP_MISSING, why_app_is_unseen(checkup));
	else
		grade(checkup, STAMP_HANDLED, STAMP_INFERRED,
		      "the app's response; --done names work that ends later");
	grade(checkup, STAMP_VISIBLE, STAMP_MISSING, "needs --visible");
	grade_probes(target, checkup);

	for (size_t i = 0; i < ARRAY_SIZE(blinding); i++)
		if (checkup_has_finding(checkup, blinding[i].code))
			for (enum stamp stamp = 0; stamp < STAMP_COUNT; stamp++)
				grade(checkup, stamp, STAMP_MISSING, blinding[i].why);
}
