#include "attach/refusal.h"

#include <bpf/libbpf.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define LOG_END "-- END PROG LOAD LOG --"
#define MEMORY_NEEDED (64 << 20)

static char failure[256], verdict[256];

/* The verifier gives its reason last, in a line or two, before a line of statistics. */
static void keep_verdict(char *log)
{
	const char *last[2] = {"", ""};
	char *rest;

	for (char *line = strtok_r(log, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		if (strcmp(line, LOG_END) != 0 && strncmp(line, "processed ", 10) != 0 &&
		    strncmp(line, "libbpf: ", 8) != 0) {
			last[0] = last[1];
			last[1] = line;
		}
	}
	/* A line that starts with a number, a space or a semicolon is part of the listing. */
	if (isalpha((unsigned char)*last[0]))
		snprintf(verdict, sizeof(verdict), "%s, %s", last[0], last[1]);
	else
		snprintf(verdict, sizeof(verdict), "%s", last[1]);
}

void refusal_debug(const char *text)
{
	if (getenv("HOOKLAG_DEBUG"))
		fputs(text, stderr);
}

static int on_message(enum libbpf_print_level level, const char *format, va_list arguments)
{
	char *text;

	if (level != LIBBPF_WARN || vasprintf(&text, format, arguments) < 0)
		return 0;
	refusal_debug(text);

	const char *words = text + (strncmp(text, "libbpf: ", 8) ? 0 : 8);

	if (strstr(text, LOG_END) && !*verdict)
		keep_verdict(text);
	else if (!*failure && strstr(words, "failed") &&
		 (!strncmp(words, "prog '", 6) || !strncmp(words, "map '", 5)))
		snprintf(failure, sizeof(failure), "%.*s", (int)strcspn(words, "\n"), words);
	free(text);
	return 0;
}

void refusal_listen(void)
{
	*failure = *verdict = '\0';
	libbpf_set_print(on_message);
}

void refusal_ignore(void)
{
	libbpf_set_print(NULL);
}

static bool is_locked_down(void)
{
	FILE *file = fopen("/sys/kernel/security/lockdown", "re");
	char modes[128];
	bool is_locked =
		file && fgets(modes, sizeof(modes), file) && strstr(modes, "[confidentiality]");

	if (file)
		fclose(file);
	return is_locked;
}

/* Before Linux 5.11, maps count as locked memory, so the limit can refuse the larger ones. */
static bool lacks_locked_memory(void)
{
	struct rlimit limit;

	return strstr(failure, "map '") && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	       limit.rlim_cur < MEMORY_NEEDED;
}

static const char *remedy_for(int status)
{
	if (is_locked_down())
		return "the kernel is in lockdown, which forbids reading its memory; boot it with lockdown=integrity";
	if (status == -ENOMEM)
		return "raise hooklag's memory limit";
	if (*verdict || (status != -EPERM && status != -EACCES))
		return "this kernel lacks something that hooklag needs, or hooklag has a fault; HOOKLAG_DEBUG=1 prints the whole log";
	if (lacks_locked_memory())
		return "raise the limit on locked memory (ulimit -l; for a container, --ulimit memlock=-1 or CAP_SYS_RESOURCE), or allow the bpf system call";
	return "a seccomp filter, a security module or a user namespace forbids the bpf system call; allow it";
}

void refusal_explain(int status, char *error, size_t error_size)
{
	snprintf(error, error_size, "cannot load the BPF programs (%s%s%s); %s",
		 *failure ? failure : strerror(-status), *verdict ? ": " : "", verdict,
		 remedy_for(status));
}
