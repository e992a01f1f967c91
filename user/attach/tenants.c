#include "attach/tenants.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"
#include "bpf/tenant_events.h"
#include "container/container.h"
#include "discover/admission.h"
#include "record/tenant.h"

/* The rest of the kernel's table is for those whose notices are still in the ring. */
#define KEPT_MAX (TENANTS_MAX - 64)
#define LOOK_US SECOND_US
/* A missing name is looked for often while records wait for it, and then at each look. */
#define SETTLE_US (400 * MS_US)
#define RETRY_US (20 * MS_US)
#define GIVE_UP_US (60 * SECOND_US)

struct tenant {
	struct tenant_notice notice;
	struct tenant_news news;
	int64_t told_mono_us;
	bool lacks_name, is_unsent;
	struct tenant *prev, *next;
};

struct tenants {
	const struct target *target;
	int told_fd, news_fd;
	struct container_clues own;
	bool knows_own;
	struct tenant *kept; /* oldest first */
	size_t count;
};

static void join_path(char *out, const char levels[TENANT_LEVELS][TENANT_LEVEL_SIZE])
{
	_Static_assert(CONTAINER_CGROUP_SIZE > TENANT_LEVELS * TENANT_LEVEL_SIZE, "a path fits");
	for (int i = TENANT_LEVELS - 1; i >= 0; i--)
		if (*levels[i])
			out += snprintf(out, TENANT_LEVEL_SIZE + 1, "/%.*s", TENANT_LEVEL_SIZE - 1,
					levels[i]);
}

static struct container_clues clues_of(const struct tenant_notice *notice)
{
	struct container_clues clues = {.netns_inode = notice->netns_inode,
					.uts_inode = notice->uts_inode};

	for (size_t i = 0; i < ARRAY_SIZE(clues.cgroups); i++)
		join_path(clues.cgroups[i], notice->cgroups[i]);
	memccpy(clues.host_name, notice->host_name, 0, sizeof(clues.host_name) - 1);
	if (notice->init_pid <= 1)
		return clues;
	clues.init_pid = (pid_t)notice->init_pid;
	clues.init_boot_ticks = notice->init_boot_ns / (SECOND_US * 1000 / sysconf(_SC_CLK_TCK));
	clues.supervisor_pid = (pid_t)notice->supervisor_pid;
	memccpy(clues.supervisor_name, notice->supervisor_name, 0,
		sizeof(clues.supervisor_name) - 1);
	return clues;
}

/* It does not block, so that names are still learnt in time while the collector is behind. */
static void tell(const struct tenants *tenants, struct tenant *tenant)
{
	tenant->is_unsent = send(tenants->news_fd, &tenant->news, sizeof(tenant->news),
				 MSG_NOSIGNAL | MSG_DONTWAIT) < 0;
}

static void identify(const struct tenants *tenants, struct tenant *tenant)
{
	const struct tenant_notice *notice = &tenant->notice;
	struct container_clues clues = clues_of(notice);
	struct tenant_news *news = &tenant->news;
	struct container found;

	tenant->lacks_name = !container_identify(&clues, &tenants->own, &found);
	/* A later try finds less if the container has been removed meanwhile. */
	if (news->key && tenant->lacks_name && (*news->container.pod || !*found.pod))
		return;
	news->key = notice->key;
	news->container = found;
	news->settles_mono_ns = tenant->lacks_name ? (tenant->told_mono_us + SETTLE_US) * 1000 : 0;
	news->is_admitted = !tenants->target->any_netns ||
			    admission_allows_known(tenants->target, &found, notice->name,
						   notice->netns_inode, (pid_t)notice->pid);
	news->may_appeal = tenant->lacks_name || tenants->target->relay_count;
	tell(tenants, tenant);
}

/* If the tenant lives on, the kernel side tells of it again at its next connection. */
static void dismiss(const struct tenants *tenants, struct tenant *tenant)
{
	if (tenant->news.gone_mono_ns)
		return;
	bpf_map_delete_elem(tenants->told_fd, &tenant->notice.key);
	tenant->news.gone_mono_ns = time_now_ns(CLOCK_MONOTONIC);
	tenant->lacks_name = false;
	tell(tenants, tenant);
}

static void forget(struct tenants *tenants, struct tenant *tenant)
{
	dismiss(tenants, tenant);
	DL_DELETE(tenants->kept, tenant);
	tenants->count--;
	free(tenant);
}

static int on_notice(void *context, void *notice, size_t size)
{
	struct tenants *tenants = context;

	(void)size;
	if (!tenants->knows_own) {
		tenants->own = clues_of(notice);
		tenants->knows_own = true;
		return 0;
	}

	struct tenant *tenant;

	/* Unsent news that it had gone must not come after the news that it is back. */
	DL_SEARCH_SCALAR(tenants->kept, tenant, notice.key, ((struct tenant_notice *)notice)->key);
	if (tenant)
		forget(tenants, tenant);
	if (tenants->count == KEPT_MAX)
		forget(tenants, tenants->kept);
	tenant = memory_checked(calloc(1, sizeof(*tenant)));
	memcpy(&tenant->notice, notice, sizeof(tenant->notice));
	tenant->told_mono_us = time_now_us(CLOCK_MONOTONIC);
	DL_APPEND(tenants->kept, tenant);
	tenants->count++;
	identify(tenants, tenant);
	return 0;
}

/* A container lasts as long as its first process. A reused pid only keeps an entry for longer. */
static bool has_gone(const struct tenant_notice *notice)
{
	pid_t pid = (pid_t)(notice->init_pid > 1 ? notice->init_pid : notice->pid);

	return pid && kill(pid, 0) && errno == ESRCH;
}

/* Returns whether records may be waiting for news. */
static bool review(struct tenants *tenants, bool is_look)
{
	int64_t now_mono_us = time_now_us(CLOCK_MONOTONIC);
	struct tenant *tenant, *next;
	bool is_awaited = false;

	DL_FOREACH_SAFE(tenants->kept, tenant, next) {
		int64_t age_us = now_mono_us - tenant->told_mono_us;

		if (tenant->lacks_name && age_us < (is_look ? GIVE_UP_US : SETTLE_US))
			identify(tenants, tenant);
		if (is_look && has_gone(&tenant->notice))
			dismiss(tenants, tenant);
		if (tenant->is_unsent)
			tell(tenants, tenant);
		is_awaited |= tenant->is_unsent || (tenant->lacks_name && age_us < SETTLE_US);
		if (tenant->news.gone_mono_ns && !tenant->is_unsent)
			forget(tenants, tenant);
	}
	return is_awaited;
}

void tenants_serve(const struct target *target, int notices_fd, int told_fd, int news_fd)
{
	struct tenants tenants = {.target = target, .told_fd = told_fd, .news_fd = news_fd};
	struct ring_buffer *notices = ring_buffer__new(notices_fd, on_notice, &tenants, NULL);
	struct pollfd fds[] = {{.fd = news_fd}, {.fd = notices_fd, .events = POLLIN}};
	int64_t looked_mono_us = 0;

	while (notices && !fds[0].revents) {
		int64_t now_mono_us = time_now_us(CLOCK_MONOTONIC);
		bool is_look = now_mono_us - looked_mono_us >= LOOK_US;

		ring_buffer__consume(notices);
		if (is_look)
			looked_mono_us = now_mono_us;
		poll(fds, ARRAY_SIZE(fds),
		     (review(&tenants, is_look) ? RETRY_US : LOOK_US) / MS_US);
	}
}
