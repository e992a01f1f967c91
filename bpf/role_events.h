/*
 * What the BPF programs and user space share about a server whose role its name does not give.
 * Apache is a proxy, an app, or one for some requests and the other for the rest.
 */
#pragma once

#include "bpf/events.h"

#ifndef __bpf__
#include <stdbool.h>
#endif

/* What an Apache's modules let it do. */
enum apache_kind {
	APACHE_UNKNOWN, /* not looked at yet, and so treated as APACHE_EITHER */
	APACHE_APP,
	APACHE_PROXY,
	APACHE_EITHER,	/* a request is an app's until its thread is seen to pass it on */
	APACHE_WATCHED, /* likewise, and every way of running an app gives a sign too */
};

/*
 * Names one Apache with one set of modules. A reload keeps the master's pid, but the amount of code
 * that it has mapped changes with its modules.
 */
struct apache_key {
	__u32 master_pid; /* in hooklag's pid namespace */
	__u32 code_pages;
};

/* What a thread is seen to do with its request. It is the cookie of a probe. */
enum role_sign {
	SIGN_NONE,
	SIGN_PASSES_ON,
	SIGN_HAS_PASSED_ON, /* makes no event */
	SIGN_RUNS_APP,
};

struct role_event {
	struct event_head head;
	__u32 thread, tgid;
	__u32 sign;
};

/* BPF has no memcmp. With a constant text, the compiler reduces this to a few comparisons. */
static inline __attribute__((always_inline)) bool name_starts(const char *name, const char *text)
{
	int differences = 0;

	for (unsigned i = 0; i < __builtin_strlen(text); i++)
		differences |= name[i] ^ text[i];
	return !differences;
}

/* Some builds add their MPM, as in httpd-prefork. */
static inline __attribute__((always_inline)) bool is_apache_program(const char name[16])
{
	return name_starts(name, "apache2") || name_starts(name, "httpd");
}

/* For a process's name. mod_perl changes that to the start of a path, which may not show whose. */
static inline __attribute__((always_inline)) bool may_be_apache(const char name[16])
{
	return name[0] == '/' || is_apache_program(name);
}
