#include "bpf/task.h"
#include "bpf/untraced.h"

/* The kernel lends its tracing helpers only to programs under a GPL-compatible licence. */
char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings = {};
__u64 last_conn_id = 0, netns_cookie = 0;
__u32 other_flows = 0, link_epoch = 0;
bool is_attached = false, lacks_listener = false;
__u64 untraced_marks[UNTRACED_SLOTS] = {};
__u32 task_counts[TASK_SLOTS] = {};
