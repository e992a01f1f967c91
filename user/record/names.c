#include "record/names.h"

#include <string.h>

/* clang-format off */
const char *const segment_names[SEGMENT_COUNT] = {
	"tcp", "edge_backlog", "tls", "sender", "edge_wait", "upload", "proxy", "failover",
	"connect", "remote", "app_backlog", "app_wait", "dispatch", "handler", "reply"
};
const char *const lag_names[LAG_COUNT] = {"upstream", "edge", "app", "handle", "delivery"};
const char *const handler_part_names[HANDLER_PART_COUNT] = {
	"cpu", "runqueue", "downstream", "blocked"
};
const char *const record_type_names[RECORD_TYPE_COUNT] = {
	"callback", "connection", "clock", "mark", "loss", "unseen", "summary"
};

#define WORDS(...) {NULL, __VA_ARGS__, NULL}
const char *const outcome_names[] = WORDS("answered", "sender_left", "no_reply", "unfinished");
const char *const answered_by_names[] = WORDS("app", "edge");
const char *const entry_names[] = WORDS("usdt", "uprobe", "read");
const char *const link_names[] = WORDS("exact", "ambiguous", "none");
const char *const handled_by_names[] = WORDS("probe", "response");
const char *const role_names[] = WORDS("proxy", "app");
const char *const hop_result_names[] =
	WORDS("answered", "refused", "abandoned", "closed", "unfinished");
const char *const connection_outcome_names[] =
	WORDS("tls_failed", "firewall_drop", "backlog_overflow");
const char *const clock_state_names[] = WORDS("drifted", "unsynced", "stale", "ok", "unverified");
const char *const mark_names[] = WORDS("received", "handled", "visible");
const char *const unseen_reason_names[] =
	WORDS("tls_unreadable", "tls_older", "io_uring", "not_http", "spliced", "32_bit");
/* clang-format on */

int names_find(const char *const *names, const char *word, size_t length)
{
	for (int i = 1; names[i]; i++)
		if (strlen(names[i]) == length && !memcmp(names[i], word, length))
			return i;
	return 0;
}
