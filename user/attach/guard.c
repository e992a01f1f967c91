#include "attach/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/fanotify.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/time.h"

#define STALL_MS 1500 /* without a heartbeat, after which the kernel kills the guard */
#define HEARTBEAT_MS 200
#define HOLD_MS 1500 /* of the opens of a changed file, while the attacher probes it anew */
#define HELD_MAX 64
#define ALL_GROUPS (-1)
/*
 * The gate is the fanotify group that holds opens. An exiting process's files are released from the
 * highest number down, so at 0 the gate opens only after every probe has gone.
 */
#define GATE_FD 0

/* A guard's state, in its own process. */
struct post {
	int file_fd, attacher_fd;
	pid_t attacher;
	struct file_identity before;
	const struct uprobe *uprobes;
	size_t count;
	int probe_fds[GUARD_PROBES_MAX]; /* GATE_FD where there is none */
	pthread_t closers[GUARD_PROBES_MAX];
	size_t closer_count;
	bool has_changed, has_told;
	size_t held_count;
	int64_t held_mono_ns; /* when the first open was held */
};

static int open_gate(void)
{
	/* A full queue would let opens through unseen. Only waiting opens are in this one. */
	int fd = fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_NONBLOCK | FAN_UNLIMITED_QUEUE,
			       O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

bool guard_is_possible(void)
{
	int fd = open_gate();
	/* A kernel without permission events refuses the mask before it looks at the descriptor. */
	bool is_possible = fd >= 0 && fanotify_mark(fd, FAN_MARK_ADD, FAN_OPEN_PERM, -1, NULL) &&
			   errno == EBADF;

	if (fd >= 0)
		close(fd);
	return is_possible;
}

int guard_watch(int file_fd)
{
	int fd = open_gate();

	if (fd < 0 || !fanotify_mark(fd, FAN_MARK_ADD, FAN_MODIFY | FAN_CLOSE_WRITE, file_fd, NULL))
		return fd;

	int status = -errno;

	close(fd);
	return status;
}

static bool postpone_death(timer_t timer)
{
	const struct itimerspec stall = {.it_value = {STALL_MS / 1000, STALL_MS % 1000 * 1000000L}};

	return !timer_settime(timer, 0, &stall, NULL);
}

/* The heartbeat has its own thread, since placing or removing a probe can take the kernel long. */
static void *beat(void *timer)
{
	while (postpone_death(*(timer_t *)timer))
		usleep(HEARTBEAT_MS * 1000);
	return NULL;
}

static bool start_heartbeat(void)
{
	struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
	static timer_t timer;
	pthread_t thread;

	return !timer_create(CLOCK_MONOTONIC, &death, &timer) && postpone_death(timer) &&
	       !pthread_create(&thread, NULL, beat, &timer);
}

static bool is_needed(const struct post *post, int fd)
{
	for (size_t i = 0; i < post->count; i++)
		if (post->uprobes[i].program_fd == fd)
			return true;
	return fd == post->file_fd || fd == post->attacher_fd;
}

/* The attacher's descriptors would keep its tracepoints attached and its other guards alive. */
static void close_others(const struct post *post)
{
	int highest = post->file_fd > post->attacher_fd ? post->file_fd : post->attacher_fd;

	for (size_t i = 0; i < post->count; i++)
		if (post->uprobes[i].program_fd > highest)
			highest = post->uprobes[i].program_fd;
	for (int fd = GATE_FD + 1; fd < highest; fd++)
		if (!is_needed(post, fd))
			close(fd);
	closefrom(highest + 1);
}

static void *close_probe(void *fd)
{
	close((int)(intptr_t)fd);
	return NULL;
}

/* The kernel takes tens of milliseconds over each probe, and can do several at once. */
static void begin_removal(struct post *post, int group)
{
	for (size_t i = 0; i < post->count; i++) {
		intptr_t fd = post->probe_fds[i];

		if (fd == GATE_FD || (group != ALL_GROUPS && post->uprobes[i].group != group))
			continue;
		post->probe_fds[i] = GATE_FD;
		if (pthread_create(&post->closers[post->closer_count], NULL, close_probe,
				   (void *)fd))
			close((int)fd);
		else
			post->closer_count++;
	}
}

static bool is_removing(struct post *post)
{
	while (post->closer_count &&
	       !pthread_tryjoin_np(post->closers[post->closer_count - 1], NULL))
		post->closer_count--;
	return post->closer_count;
}

static void remove_probes(struct post *post, int group)
{
	begin_removal(post, group);
	while (post->closer_count)
		pthread_join(post->closers[--post->closer_count], NULL);
}

static _Noreturn void leave(struct post *post)
{
	remove_probes(post, ALL_GROUPS);
	_exit(0);
}

/* A write through a mapping, or from another host, has no event of its own. */
static bool shows_change(const struct post *post, uint64_t mask)
{
	const struct stat *before = &post->before.status;
	struct file_identity now;

	if (mask & (FAN_MODIFY | FAN_Q_OVERFLOW) || !file_identify(post->file_fd, &now))
		return true;
	if (mask & FAN_CLOSE_WRITE)
		return !file_is_untouched(&now, &post->before);
	return now.status.st_size != before->st_size ||
	       now.status.st_mtim.tv_sec != before->st_mtim.tv_sec ||
	       now.status.st_mtim.tv_nsec != before->st_mtim.tv_nsec;
}

static void take_event(struct post *post, const struct fanotify_event_metadata *event)
{
	struct fanotify_response answer = {event->fd, FAN_ALLOW};
	bool is_waiting = event->mask & FAN_OPEN_PERM;

	if (!post->has_changed && shows_change(post, event->mask)) {
		post->has_changed = true;
		remove_probes(post, ALL_GROUPS);
	}
	/* A file that is still being written cannot be probed, so the attacher is told later. */
	if (post->has_changed && !post->has_told && (is_waiting || event->mask & FAN_CLOSE_WRITE))
		post->has_told = send(post->attacher_fd, "", 1, MSG_NOSIGNAL) == 1;
	if (is_waiting && post->has_changed && event->pid != post->attacher) {
		/* The open gets no answer, and so goes through when the guard ends. */
		if (!post->held_count++)
			post->held_mono_ns = time_now_ns(CLOCK_MONOTONIC);
		return;
	}
	if (is_waiting && write(GATE_FD, &answer, sizeof(answer)) < 0 && errno != ENOENT)
		leave(post);
	if (event->fd >= 0)
		close(event->fd);
}

/* Reads one event at a time: the kernel denies an open whose event it cannot give a descriptor. */
static void take_events(struct post *post)
{
	struct fanotify_event_metadata event;

	for (int turn = 0; turn < HELD_MAX && post->held_count < HELD_MAX; turn++) {
		if (read(GATE_FD, &event, sizeof(event)) == sizeof(event))
			take_event(post, &event);
		else if (errno == EAGAIN)
			return;
		else
			leave(post);
	}
}

/* The attacher reads the results first, so news of a change is held back until they are sent. */
static void place_probes(struct post *post)
{
	int results[GUARD_PROBES_MAX];

	post->has_told = true;
	take_events(post);
	for (size_t i = 0; i < GUARD_PROBES_MAX; i++)
		results[i] = post->has_changed ? -ECANCELED : 0;
	for (size_t i = 0; i < post->count; i++) {
		const struct uprobe *uprobe = &post->uprobes[i];

		take_events(post);
		if (post->has_changed || results[uprobe->group])
			continue;

		int fd = uprobe->program_fd < 0 ? uprobe->program_fd
						: uprobe_attach(uprobe, post->file_fd);

		if (fd >= 0) {
			post->probe_fds[i] = fd;
		} else {
			results[uprobe->group] = fd;
			remove_probes(post, uprobe->group);
		}
	}
	send(post->attacher_fd, results, sizeof(results), MSG_NOSIGNAL);
	post->has_told = post->has_changed && send(post->attacher_fd, "", 1, MSG_NOSIGNAL) == 1;
}

static void keep_watch(struct post *post)
{
	struct pollfd fds[] = {{.fd = post->attacher_fd, .events = POLLIN},
			       {.fd = GATE_FD, .events = POLLIN}};

	while (!fds[0].revents && post->held_count < HELD_MAX) {
		int64_t held_ms = (time_now_ns(CLOCK_MONOTONIC) - post->held_mono_ns) / 1000000;

		if (post->held_count && held_ms >= HOLD_MS)
			return;
		if (poll(fds, 2, post->held_count ? (int)(HOLD_MS - held_ms) : -1) < 0 &&
		    errno != EINTR)
			return;
		take_events(post);
	}
}

static _Noreturn void run(struct post *post, int watch_fd)
{
	char go;

	prctl(PR_SET_NAME, "hooklag-guard");
	/* Ctrl-Z stops the rest of hooklag, and the probes can stay. */
	signal(SIGTSTP, SIG_IGN);
	signal(SIGTTIN, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	if (dup2(watch_fd, GATE_FD) != GATE_FD)
		_exit(errno);
	close_others(post);
	/* No open may be held until the attacher, which has no timer, has closed its copy. */
	if (read(post->attacher_fd, &go, 1) != 1 || !start_heartbeat() ||
	    !file_identify(post->file_fd, &post->before) ||
	    fanotify_mark(GATE_FD, FAN_MARK_ADD, FAN_OPEN_PERM, post->file_fd, NULL))
		_exit(errno);
	place_probes(post);
	keep_watch(post);
	/* While the file is unchanged, opens need not wait for its probes to go. */
	for (begin_removal(post, ALL_GROUPS); !post->has_changed && is_removing(post);) {
		poll(&(struct pollfd){GATE_FD, POLLIN, 0}, 1, 1);
		take_events(post);
	}
	leave(post);
}

/* Returns the errno that the guard ended with, or 0. */
static int reap(struct guard *guard)
{
	int status = 0;

	close(guard->fd);
	TEMP_FAILURE_RETRY(waitpid(guard->pid, &status, 0));
	*guard = (struct guard){.fd = -1};
	return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

int guard_start(struct guard *guard, int watch_fd, int file_fd, const struct uprobe *uprobes,
		size_t count, int results[GUARD_PROBES_MAX])
{
	struct post post = {
		.file_fd = file_fd, .attacher = getpid(), .uprobes = uprobes, .count = count};
	const ssize_t size = GUARD_PROBES_MAX * sizeof(*results);
	int ends[2] = {-1, -1};
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	int error = errno;

	post.attacher_fd = ends[1];
	if (!pid)
		run(&post, watch_fd);
	close(watch_fd);
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return -error;
	}
	*guard = (struct guard){pid, ends[0]};
	if (send(guard->fd, "", 1, MSG_NOSIGNAL) == 1 &&
	    TEMP_FAILURE_RETRY(recv(guard->fd, results, size, 0)) == size)
		return 0;
	error = reap(guard);
	return error ? -error : -EAGAIN;
}

bool guard_saw_change(const struct guard *guard)
{
	char news;

	return recv(guard->fd, &news, 1, MSG_DONTWAIT) == 1;
}

void guard_dismiss(const struct guard *guard)
{
	if (guard->pid)
		shutdown(guard->fd, SHUT_WR);
}

void guard_stop(struct guard *guard)
{
	if (guard->pid)
		reap(guard);
}
