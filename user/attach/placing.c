#include "attach/placing.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "bpf/events.h"

static const struct site_rule {
	enum purpose purpose;
	enum tls_call call;
	const char *entry_program, *exit_program;
} rules[SITE_FUNCTION_COUNT] = {
	[SITE_SSL_HANDSHAKE] = {FOR_TLS, TLS_HANDSHAKE, "ssl_enters", "ssl_returns"},
	[SITE_SSL_HANDSHAKE_BEGIN] = {FOR_TLS, TLS_HANDSHAKE_BEGIN, "ssl_enters", NULL},
	[SITE_SSL_READ] = {FOR_TLS, TLS_READ, "ssl_enters", "ssl_returns"},
	[SITE_SSL_READ_EX] = {FOR_TLS, TLS_READ_EX, "ssl_enters", "ssl_returns"},
	[SITE_SSL_WRITE] = {FOR_TLS, TLS_WRITE, "ssl_enters", "ssl_returns"},
	[SITE_SSL_WRITE_EX] = {FOR_TLS, TLS_WRITE_EX, "ssl_enters", "ssl_returns"},
	[SITE_SSL_WRITE_EX2] = {FOR_TLS, TLS_WRITE_EX2, "ssl_enters", "ssl_returns"},
	[SITE_SSL_FREE] = {FOR_TLS, TLS_FREE, "ssl_enters", NULL},
	[SITE_GO_TLS_HANDSHAKE] = {FOR_TLS, TLS_HANDSHAKE, "go_tls_enters", NULL},
	[SITE_GO_TLS_READ] = {FOR_TLS, TLS_READ, "go_tls_enters", "go_tls_read_returns"},
	[SITE_GO_TLS_WRITE] = {FOR_TLS, TLS_WRITE, "go_tls_enters", NULL},
	[SITE_GO_SERVE_HTTP] = {FOR_ENTRY, TLS_NONE, "handler_fires", NULL},
	[SITE_PHP_STARTUP] = {FOR_ENTRY, TLS_NONE, "handler_fires", NULL},
	[SITE_USER_USDT] = {FOR_USER, TLS_NONE, "handler_fires", NULL},
	[SITE_USER_UPROBE] = {FOR_USER, TLS_NONE, "handler_fires", NULL},
};

static const char *const stamps[TARGET_PROBE_COUNT] = {"the entry stamp", "handled_at",
						       "visible_at"};

static bool is_users(const struct placing *placing)
{
	return placing->purposes >= FOR_USER;
}

static enum target_probe kind_of(const struct placing *placing)
{
	return is_users(placing) ? ffs((int)placing->purposes / FOR_USER) - 1 : TARGET_ENTRY;
}

static uint64_t cookie_of(const struct site *site, enum target_probe kind)
{
	const struct site_argument *id = &site->argument;
	union probe_cookie cookie = {0};

	if (rules[site->function].purpose == FOR_TLS)
		return rules[site->function].call;
	cookie.is_set = true;
	cookie.kind = kind;
	cookie.usdt = site->function == SITE_USER_USDT || site->function == SITE_PHP_STARTUP;
	cookie.built_in = rules[site->function].purpose != FOR_USER;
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

static void warn_of_function(const struct placing *placing, enum site_function function, int status)
{
	const char *missing = site_moves_plaintext(function)	   ? "requests that pass through it"
			      : rules[function].purpose == FOR_TLS ? "a hint about TLS sessions"
								   : stamps[kind_of(placing)];

	fprintf(stderr, "hooklag: cannot attach to %s in %s (%s); %s will be missing\n",
		site_function_name(function), TEXT_SAFE(placing->path), uprobe_failure(status),
		missing);
}

static void find_sites(const struct placing *placing, struct inspection *inspection)
{
	char error[1024];

	if (is_users(placing)) {
		if (inspect_spec(placing->fd, &placing->specs[kind_of(placing)], inspection, error,
				 sizeof(error)))
			warn_missing(placing, error);
		return;
	}

	int status = inspect_builtin(placing->fd, inspection);

	if (status)
		warn_missing(placing, inspect_failure(status));
	else if (inspection->warning[0])
		fprintf(stderr, "hooklag: %s: %s\n", TEXT_SAFE(placing->path),
			TEXT_SAFE(inspection->warning));
}

/* The exits come first, so that no call is seen to start and never end. */
static size_t choose_probes(const struct placing *placing, const struct inspection *inspection,
			    struct uprobe uprobes[INSPECT_SITES_MAX])
{
	unsigned purposes = is_users(placing) ? FOR_USER : placing->purposes;
	size_t count = 0;

	for (int entries = 0; entries < 2; entries++) {
		for (size_t i = 0; i < inspection->site_count; i++) {
			const struct site *site = &inspection->sites[i];
			const struct site_rule *rule = &rules[site->function];
			const char *program = entries ? rule->entry_program : rule->exit_program;
			uint64_t cookie = cookie_of(site, kind_of(placing));

			if (!(rule->purpose & purposes) || (site->kind == SITE_ENTRY) != entries ||
			    !program)
				continue;
			uprobes[count++] = (struct uprobe){
				.file_offset = site->file_offset,
				.semaphore_file_offset = site->semaphore_file_offset,
				.cookie = cookie,
				.program_fd = uprobe_program(placing->bpf, program, cookie),
				.group = site->function,
			};
		}
	}
	return count;
}

static void take_results(struct placing *placing, const struct inspection *inspection,
			 const int results[GUARD_GROUPS_MAX])
{
	bool wants_tls = placing->purposes & FOR_TLS;

	placing->tls_is_partial = wants_tls && inspection->tls_is_partial;
	for (enum site_function function = 0; function < SITE_FUNCTION_COUNT; function++) {
		if (results[function])
			warn_of_function(placing, function, results[function]);
		if (!wants_tls || !site_moves_plaintext(function))
			continue;
		placing->tls_is_partial |= results[function] != 0;
		placing->reads_tls |= !results[function] && inspection_has(inspection, function);
	}
}

bool placing_run(struct placing *placing)
{
	int watch_fd = guard_watch(placing->fd), status = watch_fd, results[GUARD_GROUPS_MAX];
	struct uprobe uprobes[INSPECT_SITES_MAX];
	struct inspection inspection;
	char reason[256];

	find_sites(placing, &inspection);

	size_t count = choose_probes(placing, &inspection, uprobes);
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

	if (placing->guard.pid)
		take_results(placing, &inspection, results);
	if (placing->guard.pid || !needs_guard)
		return true;
	snprintf(reason, sizeof(reason), "it cannot be guarded against being overwritten: %s%s",
		 strerror(-status), guard_is_possible() ? "" : "; see hooklag doctor");
	warn_missing(placing, reason);
	return status != -EAGAIN && status != -ENOMEM && status != -EMFILE;
}
