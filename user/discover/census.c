#include "discover/census.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"

struct taking {
	struct census *census;
	const struct survey *survey;
	struct netns *netns;
	size_t *listeners; /* the survey's TCP ones in that namespace */
	size_t listener_count;
	uint8_t listened_ports[(UINT16_MAX + 1) / 8]; /* a bit for each, whoever listens */
};

static void add(const struct taking *taking, struct census_socket socket)
{
	socket.netns = taking->netns;
	*ARRAY_PUSH(taking->census->sockets, taking->census->count) = socket;
}

static void keep_port(void *context, const struct tcp_socket *listener)
{
	setbit(((struct taking *)context)->listened_ports, listener->local.port);
}

static void keep_tcp(void *context, const struct tcp_socket *socket)
{
	const struct taking *taking = context;
	struct census *census = taking->census;
	size_t listener = CENSUS_NO_LISTENER;

	if (!socket->inode)
		return;
	for (size_t i = 0; i < taking->listener_count && listener == CENSUS_NO_LISTENER; i++)
		if (endpoint_accepts(&taking->survey->listeners[taking->listeners[i]].endpoint,
				     &socket->local))
			listener = taking->listeners[i];
	add(taking, (struct census_socket){
			    .inode = socket->inode,
			    .index = census->tcp_count,
			    .listener = listener,
			    .is_outgoing = listener == CENSUS_NO_LISTENER &&
					   isclr(taking->listened_ports, socket->local.port)});
	*ARRAY_PUSH(census->tcp, census->tcp_count) = *socket;
}

static void keep_unix(void *context, const struct unix_socket *socket)
{
	const struct taking *taking = context;
	struct census *census = taking->census;
	size_t listener = CENSUS_NO_LISTENER;

	if (socket->listens || !socket->inode)
		return;
	/* An accepted socket has its listener's path. */
	for (size_t i = 0; *socket->path && i < taking->survey->listener_count; i++) {
		const struct survey_listener *each = &taking->survey->listeners[i];

		if (!each->endpoint.port && each->file == socket->file &&
		    !strcmp(each->address + strlen("unix:"), socket->path))
			listener = i;
	}
	add(taking, (struct census_socket){.inode = socket->inode,
					   .index = census->local_count,
					   .listener = listener,
					   .is_unix = true,
					   .is_outgoing = !*socket->path});
	*ARRAY_PUSH(census->local, census->local_count) = *socket;
}

static void take_namespace(struct census *census, const struct survey *survey, struct netns *netns)
{
	struct taking taking = {.census = census, .survey = survey, .netns = netns};

	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].netns_inode == netns->inode &&
		    survey->listeners[i].endpoint.port)
			*ARRAY_PUSH(taking.listeners, taking.listener_count) = i;
	sockets_each_tcp(netns->diag, 1 << TCP_LISTEN, keep_port, &taking);
	sockets_each_tcp(netns->diag, SOCKETS_OPEN_STATES | 1 << TCP_SYN_SENT, keep_tcp, &taking);
	sockets_each_unix(netns->diag, keep_unix, &taking);
	free(taking.listeners);
}

static int compare_inodes(const void *left, const void *right)
{
	const struct census_socket *a = left, *b = right;

	return (a->inode > b->inode) - (a->inode < b->inode);
}

void census_take(struct census *census, const struct survey *survey)
{
	struct walk *walk = &census->walk;

	*census = (struct census){0};
	process_table_read(&walk->table);
	for (size_t i = 0; i < survey->process_count; i++) {
		const struct process *process =
			process_find(&walk->table, survey->processes[i].pid);

		if (process)
			walk_namespace_of(walk, process);
	}
	for (size_t i = 0; i < walk->namespace_count; i++)
		take_namespace(census, survey, walk->namespaces[i]);
	if (census->count)
		qsort(census->sockets, census->count, sizeof(*census->sockets), compare_inodes);
}

void census_free(struct census *census)
{
	walk_end(&census->walk);
	free(census->sockets);
	free(census->tcp);
	free(census->local);
}

struct census_socket *census_find(const struct census *census, uint32_t inode)
{
	if (!census->count)
		return NULL;
	return bsearch(&(struct census_socket){.inode = inode}, census->sockets, census->count,
		       sizeof(*census->sockets), compare_inodes);
}

const struct tcp_socket *census_tcp(const struct census *census, const struct census_socket *socket)
{
	return socket->is_unix ? NULL : &census->tcp[socket->index];
}

const struct unix_socket *census_unix(const struct census *census,
				      const struct census_socket *socket)
{
	return socket->is_unix ? &census->local[socket->index] : NULL;
}

bool census_has_other_end(const struct census *census, const struct tcp_socket *socket)
{
	for (size_t i = 0; i < census->walk.namespace_count; i++)
		if (sockets_find_other_end(census->walk.namespaces[i]->diag, socket, NULL))
			return true;
	return false;
}

char *census_peer_address(char out[RECORD_ADDRESS_SIZE], const struct census *census,
			  const struct census_socket *client)
{
	if (!client->is_unix)
		return endpoint_text(out, &census->tcp[client->index].remote);

	const struct census_socket *server =
		census_find(census, census->local[client->index].peer_inode);

	*out = '\0';
	if (server && server->is_unix && *census->local[server->index].path)
		snprintf(out, RECORD_ADDRESS_SIZE, "unix:%.108s",
			 census->local[server->index].path);
	return out;
}

const char *census_peer_process(struct census *census, const struct census_socket *client)
{
	struct tcp_socket server = {0};

	if (client->is_unix)
		server.inode = census->local[client->index].peer_inode;
	else
		sockets_find_other_end(client->netns->diag, &census->tcp[client->index], &server);

	const struct process *holder =
		server.inode ? walk_holder_of(&census->walk, server.inode, client->netns->inode)
			     : NULL;

	return holder ? holder->name : "";
}
