/* The flags that say what to trace, which `trace` and `doctor` share. */
#pragma once

#include "cli/cli.h"
#include "discover/target.h"

/* These take the whole struct target as their field, since each sets several of its members. */
cli_setter target_set_port;
cli_setter target_set_role;
cli_setter target_set_netns;
cli_setter target_set_container;
cli_setter target_set_pid; /* int64_t */

/* Rows for a flag table, where `member` is the struct target in the options of type `type`. */
/* clang-format off */
#define TARGET_FLAGS(type, member)                                                                 \
	{"port", "N", "where callbacks reach this host; repeatable", target_set_port,              \
	 offsetof(type, member)},                                                                  \
	{"netns", "PATH|any", "the port's network namespace, or all (default: hooklag's own)",     \
	 target_set_netns, offsetof(type, member)},                                                \
	{"container", "PATTERN", "containers by name, pod or id, later ones too; repeatable",      \
	 target_set_container, offsetof(type, member)},                                            \
	{"pid", "P", "take the namespace, and the ports unless given, from a process",             \
	 target_set_pid, offsetof(type, member) + offsetof(struct target, pid)},                   \
	{"role", "NAME=proxy|app", "the role of processes with this name; repeatable",             \
	 target_set_role, offsetof(type, member)},                                                 \
	{"entry", "SPEC", "handler entry: usdt:FILE:PROVIDER:NAME or uprobe:FILE:SYMBOL",          \
	 cli_set_text, offsetof(type, member) + offsetof(struct target, probes[TARGET_ENTRY])},    \
	{"done", "SPEC", "handling finished; add ,id=argN if another process does it",             \
	 cli_set_text, offsetof(type, member) + offsetof(struct target, probes[TARGET_DONE])},     \
	{"visible", "SPEC", "the order became visible; takes ,id=argN too", cli_set_text,          \
	 offsetof(type, member) + offsetof(struct target, probes[TARGET_VISIBLE])}
/* clang-format on */

/* Call it after the last flag. Returns NULL, or one line that says why they name no target. */
const char *target_flags_finish(struct target *target);
