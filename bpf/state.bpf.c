#include "bpf/task.h"

/* The kernel lends its tracing helpers only to programs under a GPL-compatible licence. */
char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings = {};
__u64 last_conn_id = 0, netns_cookie = 0;
bool has_other_flows = false;
bool is_attached = false, lacks_listener = false;
__u32 task_counts[TASK_SLOTS] = {};
