/* The connected sockets in the network namespaces of a survey's processes, at one moment. */
#pragma once

#include "discover/walk.h"

#define CENSUS_NO_LISTENER SIZE_MAX

struct census_socket {
	uint32_t inode;
	uint32_t index; /* in the list of its kind */
	struct netns *netns;
	size_t listener; /* the survey's that accepted it, or CENSUS_NO_LISTENER */
	bool is_unix, is_claimed;
	bool is_outgoing; /* no listener has accepted it, of the survey or not */
};

struct census {
	struct walk walk;
	struct census_socket *sockets; /* by inode */
	struct tcp_socket *tcp;
	struct unix_socket *local;
	size_t count, tcp_count, local_count;
};

void census_take(struct census *census, const struct survey *survey);
void census_free(struct census *census);

struct census_socket *census_find(const struct census *census, uint32_t inode);

/* NULL for a socket of the other kind. */
const struct tcp_socket *census_tcp(const struct census *census,
				    const struct census_socket *socket);
const struct unix_socket *census_unix(const struct census *census,
				      const struct census_socket *socket);

/* Whether the other end of a TCP connection is in one of these namespaces. */
bool census_has_other_end(const struct census *census, const struct tcp_socket *socket);

/* The address at which a client's socket is connected: "127.0.0.1:5432" or "unix:/run/db". */
char *census_peer_address(char out[RECORD_ADDRESS_SIZE], const struct census *census,
			  const struct census_socket *client);
/* The name of the process that serves there, or "" unless it is in the client's namespace. */
const char *census_peer_process(struct census *census, const struct census_socket *client);
