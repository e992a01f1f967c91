/*
 * Every field of every record, once. Nulling, JSON, CSV, OTLP, the SQL tables and their upgrades,
 * and the sizes of buffers all follow from these rows. To add a field: add its member to record.h,
 * a row here, and a line to docs/records.md. Rows are in the order of output, so a new one goes
 * last in its table, or last in its group.
 *
 * Whoever includes this file first defines these, which it undefines:
 *
 *   FIELD_TABLE(name, ...)   takes the rows of one table
 *   FIELD_ROW(base, member, group, name, column, kind, sets, words)   as in struct field
 */

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are parts of member names */
#define ROW_NAMED(member, name, kind, sets, words) \
	FIELD_ROW(record, member, NULL, name, name, FIELD_##kind, sets, words)
#define ROW(type, member, kind, sets) ROW_NAMED(type.member, #member, kind, sets, NULL)
#define ROW_WORD(type, member, words, sets) ROW_NAMED(type.member, #member, WORD, sets, words)
#define ROW_MS(type, stem, sets) ROW_NAMED(type.stem##_us, #stem "_ms", DECIMAL, sets, NULL)
#define ROW_IN(group, member, name, sets) FIELD_ROW(record, callback.member, \
	&field_group_##group, name, #group "_" name, FIELD_DECIMAL, sets, NULL)
#define ROW_OF_HOP(member, kind, words) \
	FIELD_ROW(hop, member, NULL, #member, #member, FIELD_##kind, FIELDS_HOPS, words)
#define ROW_OF_CONTAINER(base, member, name, sets) \
	FIELD_ROW(base, member, NULL, name, name, FIELD_TEXT, sets, NULL)
#define ROWS_OF_CONTAINER(base, member, sets) \
	ROW_OF_CONTAINER(base, member.name, "container", sets) \
	ROW_OF_CONTAINER(base, member.id, "container_id", sets) \
	ROW_OF_CONTAINER(base, member.pod, "pod", sets) \
	ROW_OF_CONTAINER(base, member.pod_namespace, "pod_namespace", sets) \
	ROW_OF_CONTAINER(base, member.service, "container_service", sets)
#define ROW_HOST ROW_NAMED(host, "host", TEXT, FIELDS_ID, NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

/* What `report` reads comes first, because SQLite decodes a row from its start. */
FIELD_TABLE(callback,
	ROW_HOST
	ROW(callback, id, TEXT, FIELDS_ID)
	ROW(callback, arrived_at, TIME, FIELDS_ALL)
	ROW_MS(callback, total, FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_TCP], "tcp", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_EDGE_BACKLOG], "edge_backlog", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_TLS], "tls", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_SENDER], "sender", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_EDGE_WAIT], "edge_wait", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_UPLOAD], "upload", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_PROXY], "proxy", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_FAILOVER], "failover", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_CONNECT], "connect", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_REMOTE], "remote", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_APP_BACKLOG], "app_backlog", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_APP_WAIT], "app_wait", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_DISPATCH], "dispatch", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_HANDLER], "handler", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_REPLY], "reply", FIELDS_SEGMENTS)
	ROW_IN(ms, segment_us[SEGMENT_DOWNLOAD], "download", FIELDS_SEGMENTS)
	ROW_IN(lag_ms, lag_us[LAG_UPSTREAM], "upstream", FIELDS_LAGS)
	ROW_IN(lag_ms, lag_us[LAG_EDGE], "edge", FIELDS_LAGS)
	ROW_IN(lag_ms, lag_us[LAG_APP], "app", FIELDS_LAGS)
	ROW_IN(lag_ms, lag_us[LAG_HANDLE], "handle", FIELDS_LAGS)
	ROW_IN(lag_ms, lag_us[LAG_DELIVERY], "delivery", FIELDS_LAGS)
	ROW(callback, provider, TEXT, FIELDS_EVENT)
	ROW(callback, event_id, TEXT, FIELDS_EVENT)
	ROW(callback, event_type, TEXT, FIELDS_EVENT)
	ROW(callback, attempt, INTEGER, FIELDS_EVENT)
	ROW(callback, peer, TEXT, FIELDS_REQUEST)
	ROW(callback, protocol, TEXT, FIELDS_REQUEST)
	ROW(callback, method, TEXT, FIELDS_REQUEST)
	ROW(callback, path, TEXT, FIELDS_REQUEST)
	ROW(callback, status, INTEGER, FIELDS_RESULT)
	ROW(callback, acked, TRUTH, FIELDS_RESULT)
	ROW_WORD(callback, outcome, outcome_names, FIELDS_RESULT)
	ROW_WORD(callback, answered_by, answered_by_names, FIELDS_RESULT)
	ROW_WORD(callback, entry, entry_names, FIELDS_RESULT)
	ROW_WORD(callback, link, link_names, FIELDS_RESULT)
	ROW_WORD(callback, handled_by, handled_by_names, FIELDS_RESULT)
	ROW_IN(handler_ms, handler_us[HANDLER_CPU], "cpu", FIELDS_HANDLER)
	ROW_IN(handler_ms, handler_us[HANDLER_RUNQUEUE], "runqueue", FIELDS_HANDLER)
	ROW_IN(handler_ms, handler_us[HANDLER_DOWNSTREAM], "downstream", FIELDS_HANDLER)
	ROW_IN(handler_ms, handler_us[HANDLER_BLOCKED], "blocked", FIELDS_HANDLER)
	ROW(callback, downstream_peer, TEXT, FIELDS_HANDLER)
	ROW(callback, held_by, TEXT, FIELDS_HANDLER)
	ROW_MS(callback, idle, FIELDS_TIMES)
	ROW(callback, first_byte_at, TIME, FIELDS_TIMES)
	ROW(callback, tls_at, TIME, FIELDS_TIMES)
	ROW(callback, edge_at, TIME, FIELDS_TIMES)
	ROW(callback, received_at, TIME, FIELDS_TIMES)
	ROW(callback, replied_at, TIME, FIELDS_TIMES)
	ROW(callback, handled_at, TIME, FIELDS_TIMES)
	ROW(callback, visible_at, TIME, FIELDS_TIMES)
	ROW(callback, paid_at, TIME, FIELDS_TIMES)
	ROW(callback, sent_at, TIME, FIELDS_TIMES)
	ROW(callback, attempt_sent_at, TIME, FIELDS_TIMES)
	ROW(callback, is_callback, TRUTH, FIELDS_EVENT)
	ROW(callback, read_whole, TRUTH, FIELDS_EVENT)
	ROW(callback, zone_assumed, TRUTH, FIELDS_TIMES)
	ROW(callback, forwarded_for, TEXT, FIELDS_REQUEST)
	ROW(callback, balancer_at, TIME, FIELDS_TIMES)
	ROW_MS(callback, gap, FIELDS_TIMES)
	ROW(callback, retransmissions, INTEGER, FIELDS_TIMES)
	ROW(callback, idle_workers, INTEGER, FIELDS_HANDLER)
	ROW_MS(callback, downstream, FIELDS_HANDLER)
	ROW(callback, downstream_calls, INTEGER, FIELDS_HANDLER)
	ROW_WORD(callback, downstream_evidence, evidence_names, FIELDS_HANDLER)
	ROW_WORD(callback, downstream_service, service_names, FIELDS_HANDLER)
	ROW(callback, downstream_process, TEXT, FIELDS_HANDLER)
	ROW_WORD(callback, downstream_result, call_result_names, FIELDS_HANDLER)
	ROW_MS(callback, held, FIELDS_HANDLER)
	ROW_MS(callback, paused, FIELDS_HANDLER)
	ROW_WORD(callback, paused_by, pause_names, FIELDS_HANDLER)
	ROW_MS(callback, throttled, FIELDS_HANDLER)
	ROW_MS(callback, child, FIELDS_HANDLER)
	ROW(callback, child_process, TEXT, FIELDS_HANDLER)
	ROW(callback, opaque, TRUTH, FIELDS_EVENT)
	ROW(callback, payment_id, TEXT, FIELDS_EVENT)
	ROW(callback, order_id, TEXT, FIELDS_EVENT)
	ROW(callback, batch_events, INTEGER, FIELDS_EVENT)
	ROWS_OF_CONTAINER(record, callback.container, FIELDS_REQUEST)
)

FIELD_TABLE(hop,
	ROW_OF_HOP(role, WORD, role_names)
	ROW_OF_HOP(name, TEXT, NULL)
	ROW_OF_HOP(pid, INTEGER, NULL)
	ROW_OF_HOP(address, TEXT, NULL)
	ROW_OF_HOP(result, WORD, hop_result_names)
	ROW_OF_HOP(status, INTEGER, NULL)
	ROW_OF_HOP(accepted_at, TIME, NULL)
	ROW_OF_HOP(read_at, TIME, NULL)
	ROW_OF_HOP(replied_at, TIME, NULL)
	ROW_OF_HOP(reused, TRUTH, NULL)
	ROW_OF_HOP(caller, TEXT, NULL)
	ROW_OF_HOP(on_host, TEXT, NULL)
	ROW_OF_HOP(opaque, TRUTH, NULL)
	ROWS_OF_CONTAINER(hop, container, FIELDS_HOPS)
)

FIELD_TABLE(connection,
	ROW_HOST
	ROW(connection, at, TIME, FIELDS_ALL)
	ROW(connection, peer, TEXT, FIELDS_ALL)
	ROW_WORD(connection, outcome, connection_outcome_names, FIELDS_ALL)
	ROW(connection, count, INTEGER, FIELDS_ALL)
	ROW_WORD(connection, gave_up, party_names, FIELDS_ALL)
	ROW(connection, alert, TEXT, FIELDS_ALL)
	ROW(connection, other_requests, INTEGER, FIELDS_ALL)
	ROW(connection, peer_sent_others, TRUTH, FIELDS_ALL)
	ROWS_OF_CONTAINER(record, connection.container, FIELDS_ALL)
)

FIELD_TABLE(clock,
	ROW_HOST
	ROW(clock, at, TIME, FIELDS_ALL)
	ROW_WORD(clock, state, clock_state_names, FIELDS_ALL)
	ROW_MS(clock, offset, FIELDS_ALL)
	ROW_MS(clock, offset_error, FIELDS_ALL)
	ROW(clock, offset_source, TEXT, FIELDS_ALL)
	ROW(clock, synced, TRUTH, FIELDS_ALL)
	ROW_MS(clock, kernel_offset, FIELDS_ALL)
	ROW_MS(clock, max_error, FIELDS_ALL)
	ROW_MS(clock, est_error, FIELDS_ALL)
	ROW_NAMED(clock.freq_ppb, "freq_ppm", DECIMAL, FIELDS_ALL, NULL)
	ROW_MS(clock, step, FIELDS_ALL)
	ROW(clock, started_at, TIME, FIELDS_ALL)
	ROW(clock, covered_from_at, TIME, FIELDS_ALL)
	ROW(clock, covered_to_at, TIME, FIELDS_ALL)
	ROW(clock, other_requests, INTEGER, FIELDS_ALL)
)

FIELD_TABLE(mark,
	ROW_HOST
	ROW(mark, callback_id, TEXT, FIELDS_ALL)
	ROW_WORD(mark, name, mark_names, FIELDS_ALL)
	ROW(mark, at, TIME, FIELDS_ALL)
	ROW_NAMED(mark.by, "handled_by", WORD, FIELDS_ALL, handled_by_names)
	ROW_WORD(mark, entry, entry_names, FIELDS_ALL)
)

FIELD_TABLE(loss,
	ROW_HOST
	ROW(loss, at, TIME, FIELDS_ALL)
	ROW(loss, events, INTEGER, FIELDS_ALL)
	ROW(loss, where, TEXT, FIELDS_ALL)
	ROW(loss, from_at, TIME, FIELDS_ALL)
	ROW(loss, other_requests, INTEGER, FIELDS_ALL)
)

FIELD_TABLE(unseen,
	ROW_HOST
	ROW(unseen, at, TIME, FIELDS_ALL)
	ROW_WORD(unseen, reason, unseen_reason_names, FIELDS_ALL)
	ROW(unseen, process, TEXT, FIELDS_ALL)
	ROW(unseen, count, INTEGER, FIELDS_ALL)
	ROWS_OF_CONTAINER(record, unseen.container, FIELDS_ALL)
)

FIELD_TABLE(summary,
	ROW_HOST
	ROW(summary, at, TIME, FIELDS_ALL)
	ROW(summary, started_at, TIME, FIELDS_ALL)
	ROW(summary, callbacks, INTEGER, FIELDS_ALL)
	ROW(summary, ambiguous, INTEGER, FIELDS_ALL)
	ROW(summary, lost_events, INTEGER, FIELDS_ALL)
	ROW(summary, unbound_probes, INTEGER, FIELDS_ALL)
	ROW(summary, unseen_connections, INTEGER, FIELDS_ALL)
	ROW(summary, verdict, TEXT, FIELDS_ALL)
	ROW(summary, other_requests, INTEGER, FIELDS_ALL)
	ROW(summary, covered_from_at, TIME, FIELDS_ALL)
	ROW(summary, covered_to_at, TIME, FIELDS_ALL)
)

/* clang-format on */

#undef ROW_NAMED
#undef ROW
#undef ROW_WORD
#undef ROW_MS
#undef ROW_IN
#undef ROW_OF_HOP
#undef ROW_OF_CONTAINER
#undef ROWS_OF_CONTAINER
#undef ROW_HOST
#undef FIELD_ROW
#undef FIELD_TABLE
