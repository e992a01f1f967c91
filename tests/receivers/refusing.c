/* refusing links|bpf|fanotify COMMAND...: runs it as on a host that refuses these. */
#include <errno.h>
#include <linux/bpf.h>
#include <seccomp.h>
#include <string.h>
#include <unistd.h>

static int refuse(scmp_filter_ctx filter, const char *what)
{
	if (!strcmp(what, "links"))
		return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(bpf), 1,
					SCMP_A0(SCMP_CMP_EQ, BPF_LINK_CREATE));
	return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM),
				strcmp(what, "bpf") ? SCMP_SYS(fanotify_init) : SCMP_SYS(bpf), 0);
}

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (argc > 2 && !refuse(filter, argv[1]) && !seccomp_load(filter))
		execvp(argv[2], argv + 2);
	return 127;
}
