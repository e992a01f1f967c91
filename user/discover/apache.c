#include "discover/apache.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "discover/mapping.h"
#include "discover/process_files.h"
#include "elf/elf.h"

enum sign_source {
	NO_SIGN,
	BY_PROBE, /* elf/libraries.c has its functions */
	BY_FORK,
};

/*
 * mod_lua and mod_cgid are left out: Red Hat loads both on every host. A script of the first counts
 * as the proxy's own work, and the daemon of the second as an upstream.
 */
static const struct module {
	const char *file;
	const char *function; /* that shows it to be built into the program, or NULL */
	bool runs_app;	      /* or else it passes requests on */
	enum sign_source sign;
} modules[] = {
	{"mod_proxy.so", "ap_proxy_acquire_connection", false, BY_PROBE},
	{"mod_jk.so", "ajp_get_endpoint", false, BY_PROBE},
	{"mod_fcgid.so", NULL, false, BY_PROBE},
	{"libphp*", "php_request_startup", true, BY_PROBE},
	{"mod_php*", NULL, true, BY_PROBE},
	{"mod_cgi.so", NULL, true, BY_FORK},
	{"mod_wsgi*", "wsgi_acquire_interpreter", true, NO_SIGN},
	{"mod_perl*", "modperl_response_handler", true, NO_SIGN},
	{"mod_python*", NULL, true, NO_SIGN},
	{"mod_passenger*", NULL, true, NO_SIGN},
	{"mod_lsapi*", NULL, true, NO_SIGN},
	{"mod_suphp*", NULL, true, NO_SIGN},
	/* Any other module that embeds a language brings its interpreter. */
	{"libruby*", NULL, true, NO_SIGN},
	{"libtcl*", NULL, true, NO_SIGN},
	{"libR.so", NULL, true, NO_SIGN},
	{"libpython*", NULL, true, NO_SIGN},
	{"libperl*", NULL, true, NO_SIGN},
};

struct reading {
	struct apache_modules *found;
	bool passes_on;
};

static const struct module *module_of(const char *base_name)
{
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		if (!fnmatch(modules[i].file, base_name, 0))
			return &modules[i];
	return NULL;
}

bool apache_needs_probes(const char *base_name)
{
	const struct module *module = module_of(base_name);

	return module && module->sign == BY_PROBE;
}

static void note_module(struct reading *reading, const struct module *module, const char *name)
{
	reading->passes_on |= !module->runs_app;
	reading->found->can_be_watched &= module->sign != NO_SIGN;
	if (module->runs_app && !reading->found->app[0])
		snprintf(reading->found->app, sizeof(reading->found->app), "%s", name);
}

static bool note_mapping(void *reading, const struct mapping *mapping)
{
	const struct module *module = module_of(basename(mapping->path));

	if (module)
		note_module(reading, module, basename(mapping->path));
	return false;
}

static bool has_function(int fd, const char *name)
{
	struct probe_spec spec = {.id_argument = -1};
	struct sites sites;
	char error[1024];

	snprintf(spec.name, sizeof(spec.name), "%s", name);
	return !elf_find_named(fd, &spec, &sites, error, sizeof(error));
}

static void find_built_in(struct reading *reading, pid_t pid)
{
	char link[64], path[PATH_MAX];
	int fd = process_files_program(pid, link, path) ? -1 : file_open(link);

	for (size_t i = 0; fd >= 0 && i < ARRAY_SIZE(modules); i++) {
		bool is_news = modules[i].runs_app ? reading->passes_on && !reading->found->app[0]
						   : !reading->passes_on;

		if (!is_news || !modules[i].function || !has_function(fd, modules[i].function))
			continue;
		note_module(reading, &modules[i], "a built-in module");
		/* The compiler may have copied its functions into their callers. */
		reading->found->can_be_watched = false;
	}
	if (fd >= 0)
		close(fd);
}

static bool is_another_program(pid_t pid)
{
	char link[64], path[PATH_MAX], name[16] = "";
	struct process process;

	if (!process_read(pid, &process) || is_apache_program(process.name) ||
	    process_files_program(pid, link, path))
		return false;
	snprintf(name, sizeof(name), "%s", basename(path));
	return !is_apache_program(name);
}

struct apache_modules apache_read_modules(pid_t pid)
{
	struct apache_modules found = {.can_be_watched = true};
	struct reading reading = {.found = &found};

	if (is_another_program(pid))
		return (struct apache_modules){.kind = APACHE_APP};
	if (mapping_each(pid, note_mapping, &reading))
		return (struct apache_modules){0};
	find_built_in(&reading, pid);
	if (!reading.passes_on)
		found.kind = APACHE_APP;
	else
		found.kind = found.app[0] ? APACHE_EITHER : APACHE_PROXY;
	return found;
}

static bool program_of(pid_t pid, struct stat *file)
{
	char link[64];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	return !stat(link, file);
}

pid_t apache_master_of(const struct process *process)
{
	struct stat own, parents;
	struct process parent;

	if (process_read(process->parent, &parent) && may_be_apache(parent.name) &&
	    program_of(process->pid, &own) && program_of(parent.pid, &parents) &&
	    own.st_dev == parents.st_dev && own.st_ino == parents.st_ino)
		return parent.pid;
	return process->pid;
}

bool apache_key_of(pid_t master, struct apache_key *key)
{
	unsigned long code_kb = 0;
	char line[256];

	snprintf(line, sizeof(line), "/proc/%d/status", master);

	FILE *status = fopen(line, "re");

	/* The kernel shows its count of executable pages in these two parts. */
	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, "VmExe:", 6) || !strncmp(line, "VmLib:", 6))
			code_kb += strtoul(strchr(line, ':') + 1, NULL, 10);
	if (status)
		fclose(status);
	*key = (struct apache_key){master, code_kb / (sysconf(_SC_PAGESIZE) / 1024)};
	return code_kb;
}
