#include "attach/attacher.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "attach/apaches.h"
#include "attach/description.h"
#include "attach/earlier.h"
#include "attach/load.h"
#include "attach/namer.h"
#include "attach/probes.h"
#include "attach/requirements.h"
#include "attach/tracepoints.h"
#include "attach/unseen.h"
#include "attach/watch.h"
#include "base/array.h"
#include "base/time.h"
#include "bpf/process_events.h"
#include "bpf/role_events.h"
#include "discover/admission.h"
#include "discover/roles.h"
#include "discover/survey.h"
#include "hooklag.skel.h"

#define LINEAGES_KEPT 64
#define TICK_MS 1000

struct attacher {
	struct hooklag_bpf *bpf;
	struct kernel_shared *shared;
	struct probes *probes;
	struct apaches apaches;
	struct watch watch;
	struct namer namer;
	struct earlier earlier;
	/*
	 * The lineages that have been followed during this tick. Without this list, a server that
	 * forks a worker for each request would have each worker's files looked into.
	 */
	struct process_notice followed[LINEAGES_KEPT];
	size_t followed_count;
};

/* False if the process has gone, or is not to be traced. */
static bool take_notice(struct attacher *attacher, const struct process_notice *notice)
{
	struct survey_process process = {.pid = (pid_t)notice->pid,
					 .is_edge = notice->is_edge,
					 .role = notice->is_proxy ? ROLE_PROXY : ROLE_APP};

	memcpy(process.name, notice->name, sizeof(process.name) - 1);
	if (notice->is_edge && attacher->watch.target->any_netns &&
	    !admission_allows(attacher->watch.target, process.pid))
		return false;
	if (notice->is_proxy || !may_be_apache(process.name))
		return probes_follow(attacher->probes, &process);
	roles_find(attacher->apaches.target, &process);

	bool is_there = probes_follow(attacher->probes, &process);

	apaches_tell_of(&attacher->apaches, process.pid);
	return is_there;
}

static int on_notice(void *context, void *data, size_t size)
{
	struct attacher *attacher = context;
	const struct process_notice *notice = data;
	struct process_notice lineage = *notice;

	watch_take_notice(&attacher->watch, notice);
	lineage.pid = 0;
	if (notice->asks_role) {
		/* A reload keeps the lineage, and may bring other files to probe. */
		attacher->followed_count = 0;
		apaches_tell_of(&attacher->apaches, (pid_t)notice->pid);
		return 0;
	}
	for (size_t i = 0; i < attacher->followed_count; i++)
		if (!memcmp(&attacher->followed[i], &lineage, size))
			return 0;
	/* A server may load its TLS library between listen and accept. */
	if (notice->pid && take_notice(attacher, notice) && !notice->listens &&
	    attacher->followed_count < LINEAGES_KEPT)
		attacher->followed[attacher->followed_count++] = lineage;
	return 0;
}

static bool load(struct attacher *attacher, const struct target *target,
		 const struct survey *survey, char *error, size_t error_size)
{
	bool has[LOAD_OPTION_COUNT];

	attacher->bpf = load_programs(target, survey, has, error, error_size);
	if (!attacher->bpf)
		return false;
	attacher->shared = mmap(NULL, sizeof(*attacher->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
				bpf_map__fd(attacher->bpf->maps.shared), 0);
	if (attacher->shared == MAP_FAILED)
		snprintf(error, error_size, "cannot map a BPF map: %s; check the memory limits",
			 strerror(errno));
	return attacher->shared != MAP_FAILED;
}

static int start(struct attacher *attacher, const struct target *target,
		 struct attacher_report *report)
{
	char *error = report->error;
	const size_t error_size = sizeof(report->error);
	struct survey survey;
	int status = requirements_check(error, error_size);

	if (!status)
		status = survey_run(target, &survey, error, error_size);
	if (status)
		return status;
	attacher->probes = probes_find(target, &survey, error, error_size);
	status = -EINVAL;
	if (attacher->probes && load(attacher, target, &survey, error, error_size))
		status = namer_start(&attacher->namer, attacher->bpf, target, &survey, error,
				     error_size);
	if (!status) {
		probes_attach(attacher->probes, attacher->bpf, attacher->shared, target, &survey);
		attacher->apaches = (struct apaches){bpf_map__fd(attacher->bpf->maps.apaches),
						     target, attacher->probes};
		apaches_tell_of_all(&attacher->apaches);
		report->attachment.has_id_probe = probes_have_id(attacher->probes);
		report->attachment.unseen = unseen_foresee(&survey);
		description_write(&report->attachment, &survey, probes_tls_file(attacher->probes));
		status = tracepoints_attach(attacher->bpf, &survey, error, error_size);
	}
	if (status) {
		survey_free(&survey);
		return status;
	}
	watch_start(&attacher->watch, attacher->bpf, attacher->shared, attacher->probes, target,
		    &survey);
	status = earlier_start(&attacher->earlier, &survey);
	if (status)
		snprintf(error, error_size, "cannot make a pipe: %s; check the limit on open files",
			 strerror(-status));
	return status;
}

static bool send_report(const struct attacher *attacher, struct attacher_report *report, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(ATTACHER_FD_COUNT * sizeof(int))] = {0};
	struct iovec bytes = {report, sizeof(*report)};
	struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};

	if (!report->status) {
		int fds[ATTACHER_FD_COUNT] = {bpf_map__fd(attacher->bpf->maps.ring),
					      bpf_map__fd(attacher->bpf->maps.shared),
					      attacher->namer.news_fd, attacher->earlier.fds[0]};
		struct cmsghdr *header = (struct cmsghdr *)control;

		*header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(fds)),
					   .cmsg_level = SOL_SOCKET,
					   .cmsg_type = SCM_RIGHTS};
		memcpy(CMSG_DATA(header), fds, sizeof(fds));
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
	}
	return sendmsg(fd, &message, MSG_NOSIGNAL) > 0;
}

static void tick(struct attacher *attacher)
{
	attacher->followed_count = 0;
	probes_tend(attacher->probes);
}

/* Returns false if the collector has closed its end instead. */
static bool answer_last_call(struct attacher *attacher, int peer_fd)
{
	char byte;

	if (recv(peer_fd, &byte, 1, MSG_DONTWAIT) != 1)
		return false;
	tracepoints_show_conns(attacher->bpf);
	watch_look(&attacher->watch);
	return send(peer_fd, &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

static void follow(struct attacher *attacher, int peer_fd)
{
	int notices_fd = bpf_map__fd(attacher->bpf->maps.notices);
	struct ring_buffer *notices = ring_buffer__new(notices_fd, on_notice, attacher, NULL);
	struct pollfd fds[2 + PROBED_FILES_MAX] = {{.fd = peer_fd, .events = POLLIN},
						   {.fd = notices_fd, .events = POLLIN}};
	int64_t due_mono_ms = 0, looks = 0;

	while (notices) {
		int64_t now_mono_ms = time_now_us(CLOCK_MONOTONIC) / MS_US;

		if (now_mono_ms >= due_mono_ms) {
			due_mono_ms = now_mono_ms + WATCH_INTERVAL_MS;
			watch_look(&attacher->watch);
			if (looks++ % (TICK_MS / WATCH_INTERVAL_MS) == 0)
				tick(attacher);
			earlier_tend(&attacher->earlier);
		}
		probes_watch(attacher->probes, fds + 2);

		int ready = poll(fds, ARRAY_SIZE(fds), (int)(due_mono_ms - now_mono_ms));

		if ((ready < 0 && errno != EINTR) ||
		    (fds[0].revents && !answer_last_call(attacher, peer_fd)))
			return;
		if (ready > !!fds[0].revents + !!fds[1].revents)
			probes_renew(attacher->probes);
		ring_buffer__consume(notices);
	}
}

_Noreturn void attacher_run(const struct target *target, int peer_fd)
{
	/* The collector handles these, and empties the ring before it lets the attacher exit. */
	static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
	struct attacher_report report = {0};
	struct attacher attacher = {0};

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NAME, "hooklag-attach");
	dup2(STDERR_FILENO, STDOUT_FILENO);

	report.status = start(&attacher, target, &report);
	if (send_report(&attacher, &report, peer_fd) && !report.status)
		follow(&attacher, peer_fd);
	namer_stop(&attacher.namer);
	if (attacher.probes)
		probes_remove(attacher.probes);
	/* Nothing is pinned, so however this process ends, the kernel removes every probe. */
	_exit(0);
}
