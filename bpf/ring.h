/* Puts events in the ring, and counts those that do not fit. */
#pragma once

#include "bpf/state.h"

/*
 * After a loss the collector discards every open request. So once the ring has overflowed it
 * takes nothing until it is half empty: a long run without loss yields records, whereas frequent
 * small losses would yield none.
 */
static __always_inline void *ring_reserve(struct kernel_shared *page, __u64 size)
{
	void *event = NULL;

	if (page->dropping && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < EVENT_RING_SIZE / 2)
		page->dropping = false;
	if (!page->dropping)
		event = bpf_ringbuf_reserve(&ring, size, 0);
	if (!event) {
		page->dropping = true;
		ATOMIC_ADD(page->lost_events, 1);
	}
	return event;
}

/* A wake-up costs as much as hundreds of events, so the collector mostly comes on a timer. */
static __always_inline void ring_submit(struct kernel_shared *page, struct event_head *event)
{
	__u64 wake = BPF_RB_NO_WAKEUP;
	__u32 wake_bytes = page->wake_bytes;

	event->lost = page->lost_events;
	if (wake_bytes && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > wake_bytes) {
		page->wake_bytes = 0;
		wake = BPF_RB_FORCE_WAKEUP;
	}
	bpf_ringbuf_submit(event, wake);
}

/* Returns a zeroed event for ring_end, or NULL. `conn` may be NULL. */
static __always_inline void *ring_begin(enum event_type type, struct conn *conn, __u64 size)
{
	struct kernel_shared *page = shared_page();
	struct event_head *event = page ? ring_reserve(page, size) : NULL;

	if (!event) {
		if (conn)
			conn->losses++;
		return NULL;
	}
	__builtin_memset(event, 0, size);
	event->type = type;
	event->mono_ns = now_mono_ns();
	if (conn) {
		event->conn = conn->id;
		event->conn_losses = conn->losses;
		event->flags = conn->session ? EVENT_BOUND : 0;
	}
	return event;
}

static __always_inline void ring_end(struct event_head *event)
{
	struct kernel_shared *page = shared_page();

	if (page)
		ring_submit(page, event);
	else
		bpf_ringbuf_discard(event, BPF_RB_NO_WAKEUP);
}

/* Sends an event that has no fields beyond its head. */
static __always_inline void ring_note(enum event_type type, struct conn *conn, __u16 flags)
{
	struct event_head *event = ring_begin(type, conn, sizeof(*event));

	if (event) {
		event->flags |= flags;
		ring_end(event);
	}
}
