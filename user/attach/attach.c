#include "attach/attach.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attach/attacher.h"

#define LAST_CALL_MS 1000

static bool receive_report(int fd, struct attacher_report *report)
{
	int fds[ATTACHER_FD_COUNT];
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fds))];
	struct iovec bytes = {report, sizeof(*report)};
	struct msghdr message = {.msg_iov = &bytes,
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};

	if (recvmsg(fd, &message, MSG_CMSG_CLOEXEC) != sizeof(*report))
		return false;
	if (report->status)
		return true;
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	if (!header || header->cmsg_len != CMSG_LEN(sizeof(fds)))
		return false;
	memcpy(fds, CMSG_DATA(header), sizeof(fds));
	report->attachment.ring_fd = fds[0];
	report->attachment.shared_fd = fds[1];
	report->attachment.news_fd = fds[2];
	report->attachment.earlier_fd = fds[3];
	return true;
}

int attach_start(const struct target *target, struct attachment *attachment, char *error,
		 size_t error_size)
{
	struct attacher_report report;
	int ends[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

	if (pid < 0) {
		int status = -errno;

		snprintf(error, error_size,
			 "cannot start the attacher (%s); check the limits on "
			 "processes and open files",
			 strerror(-status));
		return status;
	}
	if (!pid) {
		close(ends[0]);
		attacher_run(target, ends[1]);
	}
	close(ends[1]);
	if (!receive_report(ends[0], &report))
		report = (struct attacher_report){
			.status = -EPIPE,
			.error = "the attacher ended before it was ready; see the kernel's log"};
	*attachment = report.attachment;
	attachment->pid = pid;
	attachment->peer_fd = ends[0];
	if (report.status) {
		snprintf(error, error_size, "%s", report.error);
		attach_stop(attachment);
	}
	return report.status;
}

void attach_last_call(const struct attachment *attachment)
{
	if (send(attachment->peer_fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1)
		poll(&(struct pollfd){.fd = attachment->peer_fd, .events = POLLIN}, 1,
		     LAST_CALL_MS);
}

void attach_stop(struct attachment *attachment)
{
	close(attachment->peer_fd);
	while (waitpid(attachment->pid, NULL, 0) < 0 && errno == EINTR)
		;
}
