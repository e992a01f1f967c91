#include "discover/unanswered.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "discover/asleep.h"
#include "discover/census.h"
#include "discover/holding.h"
#include "record/holdups.h"
#include "record/services.h"

#define THREADS_MAX 20000
#define PEERS_MAX 64
/* A TLS handshake sends about this much, with the smallest of certificates. */
#define HANDSHAKE_MIN_BYTES 1000

struct search {
	const struct survey *survey;
	struct unanswered_look *look;
	struct census census;
	struct held_edge edge;
	struct cpu_clocks clocks;
	size_t threads_left;
};

/* One process under examination. */
struct subject {
	struct process *process;
	struct readers readers;
	struct holding holding;
	size_t accepted; /* connections, whatever their turn */
};

static bool is_at_edge(const struct search *search, const struct census_socket *socket)
{
	return socket->listener != CENSUS_NO_LISTENER &&
	       search->survey->listeners[socket->listener].is_edge;
}

static struct held_connection describe_tcp(const struct search *search,
					   const struct census_socket *socket)
{
	const struct tcp_socket *tcp = census_tcp(&search->census, socket);
	const struct tcp_counters *counters = &tcp->counters;
	struct held_connection connection = {
		.inode = socket->inode,
		.is_behind = !is_at_edge(search, socket),
		.sender_has_left = tcp->state == TCP_CLOSE_WAIT,
		.turn = turns_of_accepted(counters, NULL),
		.age_us = counters->since_received_ms * MS_US,
	};
	struct tcp_socket other_end;

	connection.may_be_tls =
		endpoint_has_tls_port(&tcp->local) ||
		(!connection.is_behind && counters->bytes_sent >= HANDSHAKE_MIN_BYTES);
	if (connection.turn == TURN_TIED && connection.is_behind &&
	    sockets_find_other_end(socket->netns->diag, tcp, &other_end))
		connection.turn = turns_of_accepted(counters, &other_end.counters);
	/* Bytes that nobody has read make a waiter, unless a first part of the request was read. */
	if (sockets_unread(tcp) &&
	    (connection.turn != TURN_NEVER_ANSWERED || tcp->queued >= counters->bytes_received))
		connection.turn = TURN_ANSWERED;
	return connection;
}

static void describe_edge(struct search *search)
{
	struct held_edge *edge = &search->edge;

	for (size_t i = 0; i < search->census.count; i++) {
		const struct census_socket *socket = &search->census.sockets[i];

		if (!is_at_edge(search, socket))
			continue;

		const struct tcp_counters *counters =
			&census_tcp(&search->census, socket)->counters;
		struct held_connection connection = describe_tcp(search, socket);

		if (connection.turn)
			*ARRAY_PUSH(edge->quiet, edge->quiet_count) = connection;
		else
			edge->streams += counters->since_sent_ms * MS_US < OPEN_OVERDUE_US &&
					 counters->since_received_ms >
						 counters->since_sent_ms + TURNS_MOMENT_MS;
	}
}

static const struct process *proxy_holding(const struct search *search, uint32_t inode)
{
	for (size_t i = 0; i < search->survey->process_count; i++) {
		const struct survey_process *each = &search->survey->processes[i];
		struct process *process =
			each->role == ROLE_PROXY
				? process_find(&search->census.walk.table, each->pid)
				: NULL;

		if (process && process_holds(process, inode, PROCESS_ALL_FDS))
			return process;
	}
	return NULL;
}

/* The survey lacks a unix listener that is in another network namespace than its proxy. */
static bool is_accepted(const struct search *search, const struct census_socket *socket)
{
	const struct unix_socket *local = census_unix(&search->census, socket);

	return socket->listener != CENSUS_NO_LISTENER ||
	       (local && *local->path && proxy_holding(search, local->peer_inode));
}

static void add_connection(struct search *search, struct subject *subject,
			   struct census_socket *socket)
{
	const struct unix_socket *local = census_unix(&search->census, socket);
	struct held_connection connection =
		local ? (struct held_connection){.inode = socket->inode,
						 .is_unix = true,
						 .sender_has_left = !local->peer_inode}
		      : describe_tcp(search, socket);

	subject->accepted++;
	/* A child may have inherited it. */
	if (socket->is_claimed || (!local && !connection.turn))
		return;
	socket->is_claimed = true;
	*ARRAY_PUSH(subject->holding.connections, subject->holding.connection_count) = connection;
}

static enum service service_at(const struct search *search, const struct census_socket *client,
			       const char *address, const char *process)
{
	const struct tcp_socket *tcp = census_tcp(&search->census, client);

	return services_find(process, tcp ? tcp->remote.port : 0, address,
			     tcp ? 0 : strlen(address));
}

/* Returns its index, or SIZE_MAX if there are too many. */
static size_t add_peer(struct search *search, const struct census_socket *client)
{
	struct unanswered_look *look = search->look;
	struct awaited peer = {0};

	census_peer_address(peer.address, &search->census, client);
	for (size_t i = 0; i < look->peer_count; i++)
		if (!strcmp(look->peers[i].address, peer.address))
			return i;
	if (look->peer_count == PEERS_MAX)
		return SIZE_MAX;
	snprintf(peer.process, sizeof(peer.process), "%s",
		 census_peer_process(&search->census, client));
	peer.service = service_at(search, client, peer.address, peer.process);
	*ARRAY_PUSH(look->peers, look->peer_count) = peer;
	return look->peer_count - 1;
}

/* Whether nothing has been sent for a while. A call may be a second younger than its request. */
static bool is_quiet(const struct tcp_socket *tcp)
{
	return tcp->state == TCP_ESTABLISHED && !tcp->queued && tcp->counters.segments_sent &&
	       tcp->counters.since_sent_ms * MS_US >= OPEN_OVERDUE_US - SECOND_US;
}

/* Whether its counters allow that the process is waiting for an answer on it. */
static bool is_silent(const struct tcp_socket *tcp)
{
	return is_quiet(tcp) && counters_last_speaker(&tcp->counters) != SPEAKER_OTHER_END;
}

static void add_call(struct search *search, struct subject *subject,
		     const struct census_socket *socket)
{
	const struct tcp_socket *tcp = census_tcp(&search->census, socket);
	const struct tcp_counters *counters =
		tcp && tcp->state != TCP_SYN_SENT ? &tcp->counters : NULL;
	char address[RECORD_ADDRESS_SIZE];
	pid_t tid;
	enum reader reader = readers_of(&subject->readers, socket->inode, &tid);

	if ((counters ? !is_quiet(tcp) : !tid) ||
	    !*census_peer_address(address, &search->census, socket))
		return;

	bool is_dedicated = subject->holding.is_dedicated;
	enum service service = service_at(search, socket, address, "");
	enum asking kind = turns_of_call(counters, service, reader, is_dedicated);
	/* A database on an unusual port is known by its process, which takes longer to find. */
	size_t peer = kind && !service ? add_peer(search, socket) : SIZE_MAX;

	if (peer != SIZE_MAX)
		kind = turns_of_call(counters, search->look->peers[peer].service, reader,
				     is_dedicated);
	if (kind)
		*ARRAY_PUSH(subject->holding.waits,
			    subject->holding.wait_count) = (struct held_wait){
			.kind = kind,
			.us = counters ? counters->since_sent_ms * MS_US
				       : asleep_us(&search->clocks, subject->process->pid, tid),
			.inode = socket->inode,
		};
}

static void add_waits(struct search *search, struct subject *subject)
{
	struct holding *holding = &subject->holding;
	const struct process *process = subject->process;
	bool has_unwatched = false;
	pid_t tid;

	holding->is_dedicated = subject->readers.thread_count == 1 && subject->accepted == 1;
	for (size_t i = 0; i < holding->connection_count; i++) {
		struct held_connection *each = &holding->connections[i];

		each->reader = readers_of(&subject->readers, each->inode, &tid);
		has_unwatched |= each->is_unix && each->reader == READER_NONE;
	}
	for (size_t i = 0; i < process->socket_count; i++) {
		const struct census_socket *socket =
			census_find(&search->census, process->socket_inodes[i]);

		if (socket && socket->is_outgoing)
			add_call(search, subject, socket);
	}
	for (size_t i = 0; i < subject->readers.sleeper_count; i++) {
		const struct sleeper *sleeper = &subject->readers.sleepers[i];

		if (has_unwatched || sleeper->awaits_lock)
			*ARRAY_PUSH(holding->waits, holding->wait_count) = (struct held_wait){
				.kind = sleeper->awaits_lock ? ASKING_BLOCKED : ASKING_NONE,
				.us = asleep_us(&search->clocks, process->pid, sleeper->tid),
			};
	}
}

static struct unanswered *add_unanswered(struct search *search, const struct process *process,
					 const struct held_connection *connection)
{
	const struct census_socket *socket = census_find(&search->census, connection->inode);
	const struct tcp_socket *tcp = census_tcp(&search->census, socket);
	struct unanswered *added = ARRAY_PUSH(search->look->list, search->look->count);

	*added = (struct unanswered){
		.inode = connection->inode,
		.pid = process->pid,
		.listener = socket->listener,
		.age_us = connection->age_us,
		.evidence = connection->evidence,
		.sender_has_left = connection->sender_has_left,
		.peer = SIZE_MAX,
	};
	memcpy(added->process, process->name, sizeof(added->process));
	if (tcp && socket->listener != CENSUS_NO_LISTENER)
		added->sender = tcp->remote;
	return added;
}

static void add_wait(struct search *search, struct unanswered *request,
		     const struct held_wait *wait, bool is_dedicated)
{
	if (wait->inode)
		request->peer = add_peer(search, census_find(&search->census, wait->inode));
	request->awaits_lock = !wait->inode;
	/* Among many threads, one may be a client's reader, which is blocked whatever was sent. */
	if (wait->kind == ASKING_QUERY || (wait->kind == ASKING_BLOCKED && is_dedicated))
		request->wait_evidence = EVIDENCE_CERTAIN;
	else if (wait->kind != ASKING_PERHAPS)
		request->wait_evidence = EVIDENCE_INFERRED;
}

static void add_results(struct search *search, const struct subject *subject)
{
	const struct holding *holding = &subject->holding;
	struct unanswered_look *look = search->look;

	for (size_t i = 0; i < holding->connection_count; i++) {
		const struct held_connection *each = &holding->connections[i];
		struct unanswered *added =
			each->is_unanswered ? add_unanswered(search, subject->process, each) : NULL;

		if (added && each->wait && each->wait->kind)
			add_wait(search, added, each->wait, holding->is_dedicated);
	}
	for (size_t i = 0; i < holding->wait_count; i++) {
		const struct held_wait *wait = &holding->waits[i];

		if (wait->kind != ASKING_QUERY || wait->is_taken || wait->us < OPEN_OVERDUE_US)
			continue;

		struct stray_query query = {
			.inode = wait->inode,
			.peer = add_peer(search, census_find(&search->census, wait->inode)),
			.age_us = wait->us,
		};

		memcpy(query.process, subject->process->name, sizeof(query.process));
		if (query.peer != SIZE_MAX)
			*ARRAY_PUSH(look->queries, look->query_count) = query;
	}
}

/* Whether the socket is a connection to one of the survey's listeners behind the edge. */
static bool leads_behind(const struct search *search, const struct census_socket *socket)
{
	const struct tcp_socket *tcp = census_tcp(&search->census, socket);

	if (!tcp) {
		const struct census_socket *server = census_find(
			&search->census, census_unix(&search->census, socket)->peer_inode);

		return server && server->listener != CENSUS_NO_LISTENER;
	}
	for (size_t i = 0; i < search->survey->listener_count; i++)
		if (!search->survey->listeners[i].is_edge &&
		    endpoint_accepts(&search->survey->listeners[i].endpoint, &tcp->remote))
			return census_has_other_end(&search->census, tcp);
	return false;
}

static void examine_app(struct search *search, struct process *process, bool is_either)
{
	struct subject subject = {.process = process};
	bool has_silent_call = false, passes_on = false;

	subject.holding.gets_whole_bodies = search->survey->bodies == BODIES_WHOLE;
	process_read_fds(process, PROCESS_ALL_FDS);
	for (size_t i = 0; i < process->socket_count; i++) {
		struct census_socket *socket =
			census_find(&search->census, process->socket_inodes[i]);

		if (socket && is_accepted(search, socket)) {
			add_connection(search, &subject, socket);
		} else if (socket && socket->is_outgoing) {
			has_silent_call |=
				!socket->is_unix && is_silent(census_tcp(&search->census, socket));
			passes_on |= is_either && leads_behind(search, socket);
		}
	}
	/* What an Apache has passed on is found where it went. */
	if (!passes_on && (subject.holding.connection_count || has_silent_call)) {
		readers_find(&subject.readers, process, &search->threads_left);
		add_waits(search, &subject);
		holding_judge(&subject.holding, &search->edge);
		add_results(search, &subject);
		readers_free(&subject.readers);
	}
	free(subject.holding.connections);
	free(subject.holding.waits);
}

/* A survey that has read no configuration knows no hop, and takes any server of requests for one.
 */
static bool is_far_upstream(const struct search *search, const struct census_socket *client)
{
	const struct tcp_socket *tcp = census_tcp(&search->census, client);
	char address[RECORD_ADDRESS_SIZE];
	enum service service = service_at(search, client, endpoint_text(address, &tcp->remote), "");
	bool is_hop = search->survey->bodies == BODIES_UNKNOWN;

	for (size_t i = 0; i < search->survey->hop_count; i++)
		is_hop |= !strcmp(search->survey->hops[i].address, address);
	return is_hop && (!service || service == SERVICE_HTTP || service == SERVICE_HTTPS) &&
	       !endpoint_is_loopback(&tcp->remote) && !census_has_other_end(&search->census, tcp);
}

/* An app on another host is judged by the proxy's end of its connection. */
static void examine_passed_on(struct search *search, const struct census_socket *client)
{
	struct tcp_counters counters =
		counters_mirror(&census_tcp(&search->census, client)->counters);
	struct held_connection connection = {.inode = client->inode,
					     .is_behind = true,
					     .turn = turns_of_accepted(&counters, NULL),
					     .age_us = counters.since_received_ms * MS_US};
	struct holding holding = {.connections = &connection,
				  .connection_count = 1,
				  .gets_whole_bodies = search->survey->bodies == BODIES_WHOLE};

	holding_judge(&holding, &search->edge);
	if (!connection.is_unanswered || !is_far_upstream(search, client))
		return;

	const struct process *proxy = proxy_holding(search, client->inode);

	if (!proxy)
		return;

	struct unanswered *added = add_unanswered(search, proxy, &connection);

	added->is_passed_on = true;
	added->wait_evidence = EVIDENCE_CERTAIN;
	added->peer = add_peer(search, client);
}

static int oldest_first(const void *left, const void *right)
{
	const struct unanswered *a = left, *b = right;

	return (a->age_us < b->age_us) - (a->age_us > b->age_us);
}

void unanswered_sort(struct unanswered_look *look)
{
	if (look->count)
		qsort(look->list, look->count, sizeof(*look->list), oldest_first);
}

void unanswered_find(struct unanswered_look *look, const struct survey *survey)
{
	struct search search = {.survey = survey, .look = look, .threads_left = THREADS_MAX};

	*look = (struct unanswered_look){.at_mono_us = time_now_us(CLOCK_MONOTONIC)};
	census_take(&search.census, survey);
	describe_edge(&search);
	for (size_t i = 0; i < survey->process_count; i++) {
		const struct survey_process *each = &survey->processes[i];
		struct process *process = process_find(&search.census.walk.table, each->pid);

		if (process && each->role == ROLE_APP)
			examine_app(&search, process, each->is_either);
	}
	for (size_t i = 0; i < search.census.count; i++) {
		const struct census_socket *socket = &search.census.sockets[i];

		if (!socket->is_unix && socket->is_outgoing &&
		    is_silent(census_tcp(&search.census, socket)))
			examine_passed_on(&search, socket);
	}
	unanswered_sort(look);
	census_free(&search.census);
	free(search.edge.quiet);
	free(search.clocks.list);
}

void unanswered_free(struct unanswered_look *look)
{
	free(look->list);
	free(look->queries);
	free(look->peers);
	*look = (struct unanswered_look){0};
}

char *unanswered_name_peer(char out[AWAITED_TEXT_SIZE], const struct awaited *peer)
{
	char service[HOLDUP_SERVICE_SIZE];

	holdups_title_service(peer->service, peer->process, service);
	snprintf(out, AWAITED_TEXT_SIZE, "%s%s%s", service, *service ? " at " : "", peer->address);
	return out;
}
