#include "attach/requirements.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "attach/guard.h"
#include "attach/uprobe.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

bool requirements_has_capability(cap_value_t capability)
{
	cap_flag_value_t value = CAP_CLEAR;
	cap_t own = cap_get_proc();

	cap_get_flag(own, capability, CAP_EFFECTIVE, &value);
	cap_free(own);
	return value == CAP_SET;
}

/* CAP_SYS_ADMIN opens mapped files and namespaces, and implies CAP_BPF and CAP_PERFMON. */
static bool is_privileged(void)
{
	return requirements_has_capability(CAP_SYS_ADMIN) &&
	       requirements_has_capability(CAP_SYS_PTRACE);
}

/* Only EINVAL and ENOSYS show an old kernel. The load explains any other refusal. */
static bool has_ring_buffers(void)
{
	int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, getpagesize(), NULL);

	return fd >= 0 ? !close(fd) : fd != -EINVAL && fd != -ENOSYS;
}

static bool has_btf(void)
{
	return !access(BTF_PATH, R_OK);
}

static bool has_uprobes(void)
{
	return !access(UPROBE_TYPE_PATH, R_OK);
}

const struct requirement requirements[] = {
	{"privileges", is_privileged, true,
	 "tracing needs root (CAP_SYS_ADMIN and CAP_SYS_PTRACE); run it with sudo, or as root in a container that has both capabilities"},
	{"kernel", has_ring_buffers, true,
	 "this kernel has no BPF ring buffer; boot Linux 5.10 or later"},
	{"btf", has_btf, true,
	 "this kernel has no BTF at " BTF_PATH
	 "; mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y"},
	{"uprobes", has_uprobes, false,
	 "this kernel has no uprobes, so TLS and handler probes cannot be read; boot one built with CONFIG_UPROBE_EVENTS=y"},
	{"fanotify", guard_is_possible, false,
	 "fanotify's permission events are missing or forbidden, and without them a probe could outlive its file, so TLS and handler probes are not placed; allow fanotify_init, on a kernel built with CONFIG_FANOTIFY_ACCESS_PERMISSIONS=y"},
	{0},
};

int requirements_check(char *error, size_t error_size)
{
	for (const struct requirement *check = requirements; check->name; check++) {
		if (check->required && !check->passes()) {
			snprintf(error, error_size, "%s", check->failure);
			return check->passes == is_privileged ? -EPERM : -EOPNOTSUPP;
		}
	}
	return 0;
}
