/* Runs the search for sites in a child that can do nothing but read one file and answer. */
#include "elf/elf.h"

#include <errno.h>
#include <grp.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "elf/builtin.h"
#include "elf/libraries.h"
#include "elf/named.h"

#define NOBODY 65534
#define TIME_LIMIT_S 20
#define CPU_LIMIT_S 5
#define MEMORY_LIMIT (256 << 20)
#define PT_REGS_SIZE_MAX 256

#ifdef __aarch64__
#define HOST_MACHINE EM_AARCH64
#else
#define HOST_MACHINE EM_X86_64
#endif

struct answer {
	int status;
	struct sites sites;
};

static bool limit_resources(void)
{
	char line[128] = "";
	FILE *statm = fopen("/proc/self/statm", "re");

	if (!statm)
		return false;

	rlim_t pages = fgets(line, sizeof(line), statm) ? strtoull(line, NULL, 10) : 0;
	rlim_t bytes = pages * getpagesize() + MEMORY_LIMIT;
	sigset_t none;

	fclose(statm);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGALRM, SIG_DFL);
	alarm(TIME_LIMIT_S);
	/* Each of these fails only where the limit is lower already. */
	setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes});
	setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_LIMIT_S, CPU_LIMIT_S});
	return pages;
}

static bool drop_privilege(void)
{
	cap_t none = cap_init();

	/* Without the right to change user, the filter and the empty capabilities still hold. */
	if (!setgroups(0, NULL) && !setresgid(NOBODY, NOBODY, NOBODY) &&
	    setresuid(NOBODY, NOBODY, NOBODY) && errno != EPERM && errno != EINVAL)
		return false;
	return none && !cap_set_proc(none) && !cap_free(none) && !prctl(PR_SET_DUMPABLE, 0);
}

static bool forbid_system_calls(void)
{
	static const int allowed[] = {SCMP_SYS(brk),	     SCMP_SYS(mmap),
				      SCMP_SYS(mremap),	     SCMP_SYS(munmap),
				      SCMP_SYS(sigaltstack), SCMP_SYS(exit_group)};
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	bool good = filter;

	for (size_t i = 0; good && i < ARRAY_SIZE(allowed); i++)
		good = !seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
	return good && !seccomp_load(filter);
}

static int search_confined(int fd, size_t size, const struct probe_spec *spec, struct sites *sites)
{
	/* Shared, as the kernel would write any tracer's breakpoints into a private mapping. */
	void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	struct image image;

	if (bytes == MAP_FAILED)
		return -ENOEXEC;
	closefrom(0);
	if (!limit_resources() || !drop_privilege() || !forbid_system_calls())
		return -EPERM;
	if (!image_open(&image, bytes, size) || image.machine != HOST_MACHINE)
		return -ENOEXEC;
	if (spec)
		return named_find(&image, spec, sites);
	builtin_find(&image, sites);
	return 0;
}

static void keep_printable(char *text, size_t size)
{
	text[size - 1] = '\0';
	for (; *text; text++)
		if (*text < ' ' || *text > '~')
			*text = '?';
}

/* A hostile file may have taken control of the child, so the child's answer is checked too. */
static bool accept_answer(struct sites *sites, bool is_builtin, size_t file_size)
{
	keep_printable(sites->warning, sizeof(sites->warning));
	keep_printable(sites->usdt_probes, sizeof(sites->usdt_probes));
	if (sites->count > SITES_MAX || sites->marked_library >= libraries_count)
		return false;
	for (size_t i = 0; i < sites->count; i++) {
		const struct site *site = &sites->list[i];

		if ((is_builtin && !libraries_function_at(site)) || site->kind > SITE_EXIT ||
		    site->file_offset >= file_size || site->semaphore_file_offset >= file_size ||
		    site->argument.register_offset < 0 ||
		    site->argument.register_offset > PT_REGS_SIZE_MAX ||
		    site->argument.go_length_offset > PT_REGS_SIZE_MAX)
			return false;
	}
	return true;
}

static int search_in_child(int fd, const struct probe_spec *spec, struct sites *sites)
{
	struct stat file;

	*sites = (struct sites){0};
	if (fstat(fd, &file) || !S_ISREG(file.st_mode))
		return -ENOEXEC;

	struct answer *answer = mmap(NULL, sizeof(*answer), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (answer == MAP_FAILED)
		return -errno;
	answer->status = -EBADMSG;

	pid_t child = fork();

	if (!child) {
		answer->status = search_confined(fd, file.st_size, spec, &answer->sites);
		_exit(0);
	}

	int status = child < 0 ? -errno : 0;

	if (child > 0) {
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
		*sites = answer->sites;
		status = answer->status;
	}
	munmap(answer, sizeof(*answer));
	if (status > 0 || status == -EBADMSG || !accept_answer(sites, !spec, file.st_size)) {
		*sites = (struct sites){0};
		return -EBADMSG;
	}
	return status;
}

int elf_find_builtin(int fd, struct sites *sites)
{
	return search_in_child(fd, NULL, sites);
}

const char *elf_failure(int status)
{
	switch (status) {
	case -ENOEXEC:
		return "it is not a 64-bit program or library for this machine";
	case -EBADMSG:
		return "it is damaged, or took too long to read";
	case -EPERM:
		return "it could not be read in a sandbox, which needs seccomp and /proc";
	default:
		return strerror(-status);
	}
}

int elf_find_named(int fd, const struct probe_spec *spec, struct sites *sites, char *error,
		   size_t error_size)
{
	int status = search_in_child(fd, spec, sites);

	if (status && *sites->warning)
		snprintf(error, error_size, "cannot probe %s%s%s in %s: %s", spec->provider,
			 *spec->provider ? ":" : "", spec->name, spec->file, sites->warning);
	else if (status)
		snprintf(error, error_size,
			 "cannot probe %s: %s; name the executable or library that holds the probe",
			 spec->file, elf_failure(status));
	return status;
}
