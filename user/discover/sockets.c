#include "discover/sockets.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define REPLY_SIZE (32 * 1024)

struct visitor {
	void (*tcp)(void *context, const struct tcp_socket *socket);
	void (*local)(void *context, const struct unix_socket *socket);
	void *context;
};

static int open_here(void)
{
	int diag = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	return diag < 0 ? -errno : diag;
}

static int open_in(const char *path)
{
	int home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	int away = home < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	int diag = away < 0 || setns(away, CLONE_NEWNET) ? -errno : 0;

	/* A socket stays in the namespace in which it was made. */
	if (!diag) {
		diag = open_here();
		if (setns(home, CLONE_NEWNET))
			abort();
	}
	if (away >= 0)
		close(away);
	if (home >= 0)
		close(home);
	return diag;
}

static int open_namespace(const char *path, uint32_t *inode)
{
	struct stat own, file;

	if (stat("/proc/thread-self/ns/net", &own) || stat(path, &file))
		return -errno;
	*inode = file.st_ino;
	return own.st_ino == file.st_ino && own.st_dev == file.st_dev ? open_here() : open_in(path);
}

int sockets_open_process(pid_t pid, uint32_t *inode)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);
	return open_namespace(path, inode);
}

int sockets_open_target(const struct target *target, uint32_t *inode)
{
	if (target->pid)
		return sockets_open_process((pid_t)target->pid, inode);
	return open_namespace(target->netns ? target->netns : "/proc/thread-self/ns/net", inode);
}

/* Finds an attribute among those that follow a reply's fixed part, and gives its size. */
static const void *attribute(const struct nlmsghdr *reply, size_t fixed_size, int type,
			     size_t *size)
{
	const struct rtattr *each = (const void *)((const char *)reply + NLMSG_SPACE(fixed_size));
	int left = (int)reply->nlmsg_len - (int)NLMSG_SPACE(fixed_size);

	for (; RTA_OK(each, left); each = RTA_NEXT(each, left)) {
		if (each->rta_type == type) {
			*size = RTA_PAYLOAD(each);
			return RTA_DATA(each);
		}
	}
	*size = 0;
	return NULL;
}

static void copy_attribute(const struct nlmsghdr *reply, size_t fixed_size, int type, void *out,
			   size_t out_size)
{
	size_t size;
	const void *found = attribute(reply, fixed_size, type, &size);

	if (found)
		memcpy(out, found, size < out_size ? size : out_size);
}

static struct endpoint endpoint_from(int family, const uint32_t address[4], uint16_t port)
{
	struct endpoint endpoint = {.port = ntohs(port)};
	const uint32_t mapped[4] = {0, 0, htonl(0xffff), address[0]};

	memcpy(&endpoint.address, family == AF_INET ? mapped : address, sizeof(endpoint.address));
	return endpoint;
}

static void visit_tcp(const struct nlmsghdr *reply, const struct visitor *visitor)
{
	const struct inet_diag_msg *message = NLMSG_DATA(reply);
	const struct inet_diag_sockid *id = &message->id;
	size_t size;
	const void *info = attribute(reply, sizeof(*message), INET_DIAG_INFO, &size);

	visitor->tcp(visitor->context,
		     &(struct tcp_socket){
			     .local = endpoint_from(message->idiag_family, id->idiag_src,
						    id->idiag_sport),
			     .remote = endpoint_from(message->idiag_family, id->idiag_dst,
						     id->idiag_dport),
			     .state = message->idiag_state,
			     .inode = message->idiag_inode,
			     .queued = message->idiag_rqueue,
			     .backlog = message->idiag_wqueue,
			     .counters = counters_read(info, size),
		     });
}

static void visit_unix(const struct nlmsghdr *reply, const struct visitor *visitor)
{
	const struct unix_diag_msg *message = NLMSG_DATA(reply);
	struct unix_socket socket = {.listens = message->udiag_state == TCP_LISTEN,
				     .inode = message->udiag_ino};
	struct unix_diag_rqlen queue = {0};
	size_t fixed = sizeof(*message), size;

	if (message->udiag_type != SOCK_STREAM)
		return;
	copy_attribute(reply, fixed, UNIX_DIAG_NAME, socket.path, sizeof(socket.path) - 1);
	copy_attribute(reply, fixed, UNIX_DIAG_VFS, &socket.file, sizeof(socket.file));
	copy_attribute(reply, fixed, UNIX_DIAG_PEER, &socket.peer_inode, sizeof(socket.peer_inode));
	copy_attribute(reply, fixed, UNIX_DIAG_RQLEN, &queue, sizeof(queue));
	if (!socket.path[0] && socket.path[1])
		socket.path[0] = '@';
	socket.queued = queue.udiag_rqueue;
	socket.backlog = queue.udiag_wqueue;
	socket.waiting = attribute(reply, fixed, UNIX_DIAG_ICONS, &size);
	socket.waiting_count = size / sizeof(*socket.waiting);
	visitor->local(visitor->context, &socket);
}

static int ask(int diag, int flags, const void *body, size_t body_size,
	       const struct visitor *visitor)
{
	struct nlmsghdr header = {
		.nlmsg_len = NLMSG_LENGTH(body_size),
		.nlmsg_type = SOCK_DIAG_BY_FAMILY,
		.nlmsg_flags = NLM_F_REQUEST | flags,
	};
	struct iovec parts[] = {{&header, sizeof(header)}, {(void *)body, body_size}};
	struct nlmsghdr replies[REPLY_SIZE / sizeof(struct nlmsghdr)];

	if (sendmsg(diag, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) < 0)
		return -errno;
	do {
		ssize_t left = TEMP_FAILURE_RETRY(recv(diag, replies, sizeof(replies), 0));

		if (left <= 0)
			return left ? -errno : -EIO;
		for (struct nlmsghdr *reply = replies; NLMSG_OK(reply, left);
		     reply = NLMSG_NEXT(reply, left)) {
			if (reply->nlmsg_type == NLMSG_DONE || reply->nlmsg_type == NLMSG_ERROR)
				return *(const int *)NLMSG_DATA(reply);
			(visitor->tcp ? visit_tcp : visit_unix)(reply, visitor);
		}
	} while (flags & NLM_F_DUMP);
	return 0;
}

int sockets_each_tcp(int diag, uint32_t states,
		     void (*visit)(void *context, const struct tcp_socket *socket), void *context)
{
	const struct visitor visitor = {.tcp = visit, .context = context};
	struct inet_diag_req_v2 request = {
		.sdiag_family = AF_INET,
		.sdiag_protocol = IPPROTO_TCP,
		.idiag_ext = 1 << (INET_DIAG_INFO - 1),
		.idiag_states = states,
	};
	int status = ask(diag, NLM_F_DUMP, &request, sizeof(request), &visitor);

	/* A kernel may have no IPv6. */
	request.sdiag_family = AF_INET6;
	if (!status)
		ask(diag, NLM_F_DUMP, &request, sizeof(request), &visitor);
	return status;
}

int sockets_each_unix(int diag, void (*visit)(void *context, const struct unix_socket *socket),
		      void *context)
{
	const struct unix_diag_req request = {
		.sdiag_family = AF_UNIX,
		.udiag_states = 1 << TCP_LISTEN | 1 << TCP_ESTABLISHED,
		.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_VFS | UDIAG_SHOW_PEER |
			      UDIAG_SHOW_ICONS | UDIAG_SHOW_RQLEN,
	};

	return ask(diag, NLM_F_DUMP, &request, sizeof(request),
		   &(struct visitor){.local = visit, .context = context});
}

static void keep_found(void *found, const struct tcp_socket *socket)
{
	*(struct tcp_socket *)found = *socket;
}

bool sockets_find_other_end(int diag, const struct tcp_socket *socket, struct tcp_socket *other_end)
{
	bool is_v4 = IN6_IS_ADDR_V4MAPPED(&socket->remote.address);
	struct tcp_socket found = {.state = TCP_LISTEN};
	size_t skipped = is_v4 ? 12 : 0, size = sizeof(struct in6_addr) - skipped;
	struct inet_diag_req_v2 request = {
		.sdiag_family = is_v4 ? AF_INET : AF_INET6,
		.sdiag_protocol = IPPROTO_TCP,
		.idiag_ext = 1 << (INET_DIAG_INFO - 1),
		.id.idiag_sport = htons(socket->remote.port),
		.id.idiag_dport = htons(socket->local.port),
		.id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE},
	};

	memcpy(request.id.idiag_src, socket->remote.address.s6_addr + skipped, size);
	memcpy(request.id.idiag_dst, socket->local.address.s6_addr + skipped, size);
	ask(diag, 0, &request, sizeof(request),
	    &(struct visitor){.tcp = keep_found, .context = &found});
	/* Asked for a connection that it does not have, the kernel answers with the port's
	 * listener. */
	if (found.state == TCP_LISTEN)
		return false;
	if (other_end)
		*other_end = found;
	return true;
}

uint32_t sockets_unread(const struct tcp_socket *socket)
{
	/* The kernel counts a FIN as one unread byte. */
	return socket->queued - (socket->state == TCP_CLOSE_WAIT && socket->queued);
}
