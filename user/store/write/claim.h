/*
 * Keeps two traces of one port out of one database, where each callback would be stored twice. A
 * claim is a lock on the file itself, so it holds by any path, and ends with its process.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "record/record.h"
#include "store/write/posted.h"

/* Keys below this are the inodes of network namespaces, as in every release. */
#define CLAIM_FIRST_FREE_KEY (1ULL << 32)
#define CLAIM_KEY_LIMIT (1ULL << 46)

enum claim_mode {
	CLAIM_ALONE,   /* no other trace may have it */
	CLAIM_SHARED,  /* none may have it alone */
	CLAIM_CHECKED, /* none may have it alone now; it is not kept */
};

/* A port of the servers that `key` stands for. */
struct claim_part {
	uint64_t key;
	uint16_t port;
	enum claim_mode mode;
};

struct claim_server {
	uint16_t port;
	struct container container;
};

struct claim {
	struct claim_part *parts;
	size_t count;
	/* Later traces read these, and are refused if one selects a server of theirs. */
	struct posted_pattern *patterns;
	size_t pattern_count;
	struct claim_server *servers;
	size_t server_count;
};

/*
 * Claims every part or none. The caller must be a child of its trace, and keeps the claim until it
 * closes any descriptor of the file. False with one line in `error`.
 */
bool claim_take(const struct claim *claim, int fd, const char *path, char *error, size_t size);
