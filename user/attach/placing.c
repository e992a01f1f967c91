#include "attach/placing.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "bpf/events.h"
#include "elf/elf.h"
#include "elf/libraries.h"

_Static_assert(SITES_MAX <= GUARD_PROBES_MAX, "a guard must hold a probe for every site");
_Static_assert((int)TARGET_ENTRY == PROBE_ENTRY && (int)TARGET_DONE == PROBE_DONE &&
		       (int)TARGET_VISIBLE == PROBE_VISIBLE &&
		       (int)TARGET_PROBE_COUNT == PROBE_COUNT,
	       "an enum target_probe reaches the kernel as an enum probe_kind");

/* Stands for whichever function or USDT probe the user has named. */
static const struct library_function users_function = {.name = "the probe",
						       .program = "handler_fires"};

/* What is lost without each of the user's probes, by enum target_probe. */
static const char *const stamps[] = {"the entry stamp", "handled_at", "visible_at"};
ARRAY_COVERS(stamps, TARGET_PROBE_COUNT);

static bool is_users(const struct placing *placing)
{
	return placing->purposes >= FOR_USER;
}

static enum target_probe kind_of(const struct placing *placing)
{
	return is_users(placing) ? ffs((int)placing->purposes / FOR_USER) - 1 : TARGET_ENTRY;
}

static const struct library_function *function_of(const struct placing *placing,
						  const struct site *site)
{
	return is_users(placing) ? &users_function : libraries_function_at(site);
}

static bool is_wanted(const struct placing *placing, const struct library_function *function)
{
	if (function->sign)
		return placing->purposes & FOR_ROLE;
	return is_users(placing) || placing->purposes & (function->call ? FOR_TLS : FOR_ENTRY);
}

/* The index of the first site that this one must be placed together with. */
static int group_of(const struct placing *placing, const struct sites *sites,
		    const struct site *site)
{
	const struct site *first = sites->list;

	while (first->library != site->library ||
	       function_of(placing, first)->call != function_of(placing, site)->call)
		first++;
	return first - sites->list;
}

static uint64_t cookie_of(const struct placing *placing, const struct site *site)
{
	const struct site_argument *id = &site->argument;
	enum tls_call call = function_of(placing, site)->call;
	union probe_cookie cookie = {0};

	if (call)
		return call;
	if (function_of(placing, site)->sign)
		return function_of(placing, site)->sign;
	cookie.is_set = true;
	cookie.kind = kind_of(placing);
	cookie.built_in = !is_users(placing);
	cookie.usdt = is_users(placing) ? placing->specs[kind_of(placing)].is_usdt
					: libraries[site->library]->lookup == LIBRARY_BY_USDT;
	if (id->present) {
		cookie.has_id = true;
		cookie.indirect = id->indirect;
		cookie.displacement = id->displacement;
		cookie.id_register = id->register_offset;
		cookie.has_length = id->go_length_offset >= 0;
		cookie.length_register = id->go_length_offset;
	}
	return cookie.value;
}

static void warn_missing(const struct placing *placing, const char *reason)
{
	fprintf(stderr, "hooklag: cannot probe %s (%s); %s will be missing\n",
		TEXT_SAFE(placing->path), TEXT_SAFE(reason),
		placing->purposes & FOR_TLS ? "any TLS or entry stamp from it"
					    : stamps[kind_of(placing)]);
}

static void warn_of_function(const struct placing *placing, const struct library_function *function,
			     int status)
{
	const char *missing = library_function_moves_plaintext(function)
				      ? "requests that pass through it"
			      : function->call ? "a hint about TLS sessions"
			      : function->sign ? "a sign of Apache's role"
					       : stamps[kind_of(placing)];

	fprintf(stderr, "hooklag: cannot attach to %s in %s (%s); %s will be missing\n",
		function->name, TEXT_SAFE(placing->path), uprobe_failure(status), missing);
}

static void find_sites(const struct placing *placing, struct sites *sites)
{
	char error[1024];

	if (is_users(placing)) {
		if (elf_find_named(placing->fd, &placing->specs[kind_of(placing)], sites, error,
				   sizeof(error)))
			warn_missing(placing, error);
		return;
	}

	int status = elf_find_builtin(placing->fd, sites);

	if (status)
		warn_missing(placing, elf_failure(status));
	else if (sites->warning[0])
		fprintf(stderr, "hooklag: %s: %s\n", TEXT_SAFE(placing->path),
			TEXT_SAFE(sites->warning));
}

/* The exits come first, so that no call is seen to start and never end. */
static size_t choose_probes(const struct placing *placing, const struct sites *sites,
			    struct uprobe uprobes[SITES_MAX])
{
	size_t count = 0;

	for (int entries = 0; entries < 2; entries++) {
		for (size_t i = 0; i < sites->count; i++) {
			const struct site *site = &sites->list[i];
			const struct library_function *function = function_of(placing, site);
			uint64_t cookie = cookie_of(placing, site) | (entries ? 0 : TLS_AT_EXIT);

			if (!is_wanted(placing, function) ||
			    (site->kind == SITE_ENTRY) != entries ||
			    (!entries && !function->needs_exits))
				continue;
			uprobes[count++] = (struct uprobe){
				.file_offset = site->file_offset,
				.semaphore_file_offset = site->semaphore_file_offset,
				.cookie = cookie,
				.program_fd =
					uprobe_program(placing->bpf, function->program, cookie),
				.group = group_of(placing, sites, site),
			};
		}
	}
	return count;
}

static void take_results(struct placing *placing, const struct sites *sites,
			 const int results[GUARD_PROBES_MAX])
{
	bool wants_tls = placing->purposes & FOR_TLS;

	placing->tls_is_partial = wants_tls && sites->tls_is_partial;
	for (size_t i = 0; i < sites->count; i++) {
		const struct library_function *function = function_of(placing, &sites->list[i]);

		if (group_of(placing, sites, &sites->list[i]) != (int)i)
			continue;
		placing->shows_role |=
			function->sign && placing->purposes & FOR_ROLE && !results[i];
		if (results[i])
			warn_of_function(placing, function, results[i]);
		if (!wants_tls || !library_function_moves_plaintext(function))
			continue;
		placing->tls_is_partial |= results[i] != 0;
		placing->reads_tls |= !results[i];
	}
}

bool placing_run(struct placing *placing)
{
	int watch_fd = guard_watch(placing->fd), status = watch_fd, results[GUARD_PROBES_MAX];
	struct uprobe uprobes[SITES_MAX];
	struct sites sites;
	char reason[256];

	find_sites(placing, &sites);

	size_t count = choose_probes(placing, &sites, uprobes);
	bool needs_guard = count || placing->always_guard;

	placing->guard = (struct guard){.fd = -1};
	if (watch_fd >= 0 && needs_guard)
		status = guard_start(&placing->guard, watch_fd, placing->fd, uprobes, count,
				     results);
	else if (watch_fd >= 0)
		close(watch_fd);
	for (size_t i = 0; i < count; i++)
		if (uprobes[i].program_fd >= 0)
			close(uprobes[i].program_fd);

	if (placing->guard.pid && results[0] != -ECANCELED) {
		placing->has_probes = count;
		take_results(placing, &sites, results);
	}
	if (placing->guard.pid || !needs_guard)
		return true;
	snprintf(reason, sizeof(reason), "it cannot be guarded against being overwritten: %s%s",
		 strerror(-status), guard_is_possible() ? "" : "; see hooklag doctor");
	warn_missing(placing, reason);
	return status != -EAGAIN && status != -ENOMEM && status != -EMFILE;
}
