#include "discover/asleep.h"

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/time.h"
#include "discover/processes.h"

/* So many fields of /proc/PID/stat lie between a thread's name and its CPU. */
#define FIELDS_BEFORE_CPU 36

struct cpu_clock {
	int cpu;
	bool is_known;
	int64_t ahead_us; /* of the monotonic clock */
};

/* By the clock of the CPU on which it ran; or 0. */
static int64_t last_ran_us(const char *path)
{
	char text[512];
	const char *line = process_read_text(path, text, sizeof(text))
				   ? strstr(text, "\nse.exec_start ")
				   : NULL;
	const char *colon = line ? strchr(line, ':') : NULL;

	return colon ? strtoll(colon + 1, NULL, 10) * MS_US : 0;
}

static int cpu_of(const char *path)
{
	char text[1024];
	const char *field = process_read_text(path, text, sizeof(text)) ? strrchr(text, ')') : NULL;

	for (int i = 0; field && i <= FIELDS_BEFORE_CPU; i++)
		field = strchr(field + 1, ' ');
	return field ? (int)strtol(field, NULL, 10) : -1;
}

/*
 * Each CPU's clock leaves out the time that interrupts and the hypervisor took from that CPU. Only
 * a thread that is running there shows what it reads now.
 */
static void read_clock(struct cpu_clock *clock)
{
	cpu_set_t allowed, only;

	CPU_ZERO(&only);
	CPU_SET(clock->cpu, &only);
	if (sched_getaffinity(0, sizeof(allowed), &allowed) ||
	    sched_setaffinity(0, sizeof(only), &only))
		return;

	int64_t now_us = last_ran_us("/proc/thread-self/sched");

	clock->is_known = now_us;
	clock->ahead_us = now_us - time_now_us(CLOCK_MONOTONIC);
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

static const struct cpu_clock *clock_of(struct cpu_clocks *clocks, int cpu)
{
	for (size_t i = 0; i < clocks->count; i++)
		if (clocks->list[i].cpu == cpu)
			return &clocks->list[i];

	struct cpu_clock *clock = ARRAY_PUSH(clocks->list, clocks->count);

	clock->cpu = cpu;
	if (cpu >= 0 && cpu < CPU_SETSIZE)
		read_clock(clock);
	return clock;
}

int64_t asleep_us(struct cpu_clocks *clocks, pid_t pid, pid_t tid)
{
	char stat[64], sched[64];

	snprintf(stat, sizeof(stat), "/proc/%d/task/%d/stat", pid, tid);
	snprintf(sched, sizeof(sched), "/proc/%d/task/%d/sched", pid, tid);

	int cpu = cpu_of(stat);
	const struct cpu_clock *clock = clock_of(clocks, cpu);
	int64_t now_us = time_now_us(CLOCK_MONOTONIC) + clock->ahead_us;
	int64_t ran_us = last_ran_us(sched);

	/* A thread that has just woken on another CPU has that one's time. */
	if (!clock->is_known || !ran_us || ran_us > now_us || cpu_of(stat) != cpu)
		return 0;
	return now_us - ran_us;
}
