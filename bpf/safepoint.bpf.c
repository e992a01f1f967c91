/*
 * Finds HotSpot's stop-the-world pauses. Its "VM Thread" and its "GC Thread#n" work only while the
 * Java threads are halted; a concurrent collector's threads have other names. A stretch is a pause
 * if one of those collectors was awake throughout, and the other threads hardly ran. It is told in
 * pieces, so that each is in the ring before a thread that it held can answer.
 */
#include "bpf/app.h"

#define PIECE_MIN_NS 1000000
#define COLLECTOR_LEAD 4 /* the collectors must have run this many times as long as the others */
#define AWAKE_WORDS 8
#define CPU_SLOTS 256

/* The compilers go on working at a safepoint: "C1 CompilerThre" and "C2 CompilerThre". */
#define NAME_C1_COMPILER 0x69706d6f43203143ULL
#define NAME_C2_COMPILER 0x69706d6f43203243ULL

struct jvm {
	__u64 piece_mono_ns; /* the start of the piece that is being measured, or 0 */
	__u64 ran_ns[2];     /* within it: the others, the collectors */
	/* By thread id, a byte each, since Linux 5.10 cannot set a bit atomically. */
	union {
		__u8 threads[AWAKE_WORDS * 8];
		__u64 words[AWAKE_WORDS];
	} awake;
};

MAP(jvms, BPF_MAP_TYPE_HASH, __u32, struct jvm, 128);

/* The JVM's thread that each CPU is running, if any. Each has a cache line to itself. */
static struct on_cpu {
	__u64 since_mono_ns;
	__u32 tgid, tid;
	bool is_collector;
	__u8 padding[47];
} cpus[CPU_SLOTS];
static __u32 cpu_count;

static __always_inline struct jvm *jvm_of(__u32 tgid)
{
	return bpf_map_lookup_elem(&jvms, &tgid);
}

static __always_inline void count_run(struct jvm *jvm, bool is_collector, __u64 since_mono_ns,
				      __u64 mono_ns)
{
	__u64 piece_mono_ns = jvm->piece_mono_ns;

	if (since_mono_ns < piece_mono_ns)
		since_mono_ns = piece_mono_ns;
	if (!piece_mono_ns || mono_ns <= since_mono_ns)
		return;
	if (is_collector)
		ATOMIC_ADD(jvm->ran_ns[1], mono_ns - since_mono_ns);
	else
		ATOMIC_ADD(jvm->ran_ns[0], mono_ns - since_mono_ns);
}

/* Counts what a thread that is still on this CPU has run so far. */
__noinline int safepoint_count_cpu(__u32 slot, __u32 tgid, __u64 mono_ns)
{
	struct on_cpu *cpu = &cpus[slot % CPU_SLOTS];
	struct jvm *jvm = cpu->tgid == tgid ? jvm_of(tgid) : NULL;

	if (jvm) {
		count_run(jvm, cpu->is_collector, cpu->since_mono_ns, mono_ns);
		cpu->since_mono_ns = mono_ns;
	}
	return 0;
}

/* Tells of the piece, or drops it, or leaves it to grow while too little has run to judge by. */
__noinline int safepoint_judge(__u32 tgid, __u64 mono_ns)
{
	struct jvm *jvm = jvm_of(tgid);
	__u64 piece_mono_ns = jvm ? jvm->piece_mono_ns : 0;

	if (!jvm || !piece_mono_ns || piece_mono_ns + PIECE_MIN_NS > mono_ns)
		return 0;
	for (__u32 i = 0; i < CPU_SLOTS && i < cpu_count; i++)
		safepoint_count_cpu(i, tgid, mono_ns);
	__u64 others_ns = jvm->ran_ns[0], collectors_ns = jvm->ran_ns[1];

	if (collectors_ns >= PIECE_MIN_NS / 2 && collectors_ns >= COLLECTOR_LEAD * others_ns)
		app_tell_stall(tgid, APP_WAS_AT_SAFEPOINT, piece_mono_ns, mono_ns);
	else if (others_ns < PIECE_MIN_NS)
		return 0;
	jvm->ran_ns[0] = jvm->ran_ns[1] = 0;
	if (jvm->piece_mono_ns)
		jvm->piece_mono_ns = mono_ns;
	return 0;
}

static __always_inline bool has_collector_awake(const struct jvm *jvm)
{
	__u64 awake = 0;

	for (int i = 0; i < AWAKE_WORDS; i++)
		awake |= jvm->awake.words[i];
	return awake;
}

static __always_inline struct on_cpu *this_cpu(void)
{
	__u32 slot = bpf_get_smp_processor_id() % CPU_SLOTS;

	if (slot >= cpu_count)
		cpu_count = slot + 1;
	return &cpus[slot];
}

static __always_inline void arrive(__u64 tgid_and_tid, bool is_collector, __u64 mono_ns)
{
	struct on_cpu *cpu = this_cpu();

	cpu->since_mono_ns = mono_ns;
	cpu->is_collector = is_collector;
	cpu->tid = tgid_and_tid;
	cpu->tgid = tgid_and_tid >> 32;
}

/* Returns the start of its uncounted time on this CPU, or `otherwise` if it arrived unseen. */
static __always_inline __u64 leave(__u32 tid, __u64 otherwise_mono_ns)
{
	struct on_cpu *cpu = this_cpu();
	bool was_seen = cpu->tgid && cpu->tid == tid;

	cpu->tgid = 0;
	return was_seen ? cpu->since_mono_ns : otherwise_mono_ns;
}

__noinline int safepoint_note(__u64 tgid_and_tid, __u32 move, __u64 name, __u64 ran_ns)
{
	static const struct jvm zeros;
	bool is_collector = name == NAME_VM_THREAD || name == NAME_GC_THREAD;
	__u32 tgid = tgid_and_tid >> 32, tid = tgid_and_tid;
	struct jvm *jvm = jvm_of(tgid);

	if (!jvm)
		bpf_map_update_elem(&jvms, &tgid, &zeros, BPF_NOEXIST);
	if (!jvm)
		jvm = jvm_of(tgid);
	if (!jvm || name == NAME_C1_COMPILER || name == NAME_C2_COMPILER)
		return 0;
	__u64 mono_ns = now_mono_ns();

	if (is_collector)
		jvm->awake.threads[tid % sizeof(jvm->awake)] = move != MOVE_SLEEPS;
	if (move == MOVE_ARRIVES)
		arrive(tgid_and_tid, is_collector, mono_ns);
	/* A collector that has only woken may wait long for a CPU before it halts anyone. */
	if (move != MOVE_WAKES) {
		__u64 since_mono_ns = move == MOVE_ARRIVES ? mono_ns : leave(tid, mono_ns - ran_ns);

		if (is_collector && !jvm->piece_mono_ns) {
			jvm->ran_ns[0] = jvm->ran_ns[1] = 0;
			jvm->piece_mono_ns = since_mono_ns;
		}
		count_run(jvm, is_collector, since_mono_ns, mono_ns);
	}
	if (!jvm->piece_mono_ns)
		return 0;
	safepoint_judge(tgid, mono_ns);
	if (!has_collector_awake(jvm))
		jvm->piece_mono_ns = 0;
	return 0;
}

__noinline int safepoint_forget(__u32 tgid)
{
	__u32 key = tgid;

	bpf_map_delete_elem(&jvms, &key);
	return 0;
}
