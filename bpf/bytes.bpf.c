/* Copies the bytes that the collector will parse, and sends the length of the others. */
#include "bpf/conn.h"
#include "bpf/ring.h"

#define STEPS 48		  /* two loops of this many cover the 1,024 pieces of one call */
#define MESSAGES_MAX 1024	  /* the kernel's own limit */
#define CALL_BYTES_MAX (2 << 20)  /* of one call; the rest is reported by length */
#define HANDSHAKE_BYTES_MAX 32768 /* of ciphertext, copied to find the handshake's end */
#define RECORD_HEADER_BYTES 5
#define ALERT_BYTES                                                                                \
	7 /* of a probed library's ciphertext, only a write of an alert's size is copied */
#define TLS13_ALERT_BYTES 24

/*
 * Large pieces are not copied into a half-full ring, unless they start a turn: the bytes that go
 * one way before any come back. A turn starts with a head, and the part of the body that is read.
 * In a ring that is three quarters full, that holds for all but the smallest pieces.
 */
#define BULK_BYTES 8192
#define SMALL_BYTES 256
#define REQUEST_START_BYTES (80 * 1024)
#define ANSWER_START_BYTES 8192

enum step {
	STEP_NONE, /* the copy is over */
	STEP_NEXT,
	STEP_HEAD, /* bodies.bpf.c is due. Called from bytes_step, it would need too much stack */
	STEP_FRAME,
};

enum sent {
	SENT,
	SENT_NOTHING,
	SENT_LOST
};

static __always_inline enum sent send_sized(struct kernel_shared *page, struct io_event *model,
					    __u64 address, bool early, const __u32 room)
{
	struct io_event *event = ring_reserve(page, sizeof(*event) + room);
	__u64 length = model->length;

	if (!event)
		return SENT_LOST;
	*event = *model;
	barrier_var(length);
	if (room && length <= room && !bpf_probe_read_user(event + 1, length, (void *)address)) {
		event->head.flags |= EVENT_CAPTURED;
	} else if (room && early) {
		bpf_ringbuf_discard(event, BPF_RB_NO_WAKEUP);
		return SENT_NOTHING;
	}
	ring_submit(page, &event->head);
	return SENT;
}

/* A reservation's size must be a constant. Room to spare fills the ring, and so costs wake-ups. */
static __always_inline enum sent send_copied(struct kernel_shared *page, struct io_event *event,
					     __u64 address, bool early)
{
#define SEND_IF_IT_FITS(room)                                                                      \
	if (event->length <= (room))                                                               \
	return send_sized(page, event, address, early, room)
	SEND_IF_IT_FITS(176);
	SEND_IF_IT_FITS(432);
	SEND_IF_IT_FITS(944);
	SEND_IF_IT_FITS(1456);
	SEND_IF_IT_FITS(2048);
	SEND_IF_IT_FITS(2816);
	SEND_IF_IT_FITS(4096);
	SEND_IF_IT_FITS(5120); /* an answer's head and EVENT_ANSWER_BYTES */
	SEND_IF_IT_FITS(8192);
#undef SEND_IF_IT_FITS
	return send_sized(page, event, address, early, EVENT_BYTES_MAX);
}

/* With no address, only the length is sent. */
static __always_inline enum sent send_piece(struct io_event *event, __u64 address, bool early)
{
	struct kernel_shared *page = shared_page();

	if (!page)
		return SENT_LOST;
	enum sent sent = address ? send_copied(page, event, address, early)
				 : send_sized(page, event, 0, early, 0);

	if (sent == SENT_LOST)
		event->head.conn_losses++;
	if (sent != SENT_NOTHING)
		event->offset += event->length;
	return sent;
}

static __always_inline bool next_message(struct copy *copy)
{
	struct message message;

	if (!copy->messages_left ||
	    bpf_probe_read_user(&message, sizeof(message), (void *)copy->next_message))
		return false;
	copy->next_message += sizeof(message);
	copy->messages_left--;
	copy->next_iovec = message.iovecs;
	copy->iovecs_left = message.iovec_count;
	/* A message that is sent in part is the call's last, but any may be received in part. */
	copy->message_left = copy->event.head.type == EVENT_READ ? message.length : ~0U;
	return true;
}

static __always_inline bool next_piece(struct copy *copy)
{
	if ((!copy->iovecs_left || !copy->message_left) && !next_message(copy))
		return false;
	if (!copy->iovecs_left)
		return true;
	if (bpf_probe_read_user(&copy->piece, sizeof(copy->piece), (void *)copy->next_iovec))
		return false;
	copy->next_iovec += sizeof(copy->piece);
	copy->iovecs_left--;
	copy->piece.length = least(copy->piece.length, copy->message_left);
	copy->message_left -= copy->piece.length;
	return true;
}

static __always_inline bool is_shed(const struct copy *copy)
{
	__u32 length = copy->event.length;

	return length > SMALL_BYTES && copy->event.offset >= copy->bulk_from &&
	       bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >
		       EVENT_RING_SIZE / 4 * (length >= BULK_BYTES ? 2 : 3);
}

/* How far it is from the next byte to be sent to this offset of struct bodies. */
static __always_inline __s32 distance_to(const struct copy *copy, __u32 offset)
{
	return (__s32)(offset - (__u32)copy->event.offset);
}

/* Whether the next `length` bytes hold some framing that must be read before they are sent. */
static __always_inline bool frame_is_due(struct copy *copy, __u64 length)
{
	struct bodies *bodies = &copy->bodies;
	__s32 distance = distance_to(copy, bodies->until);

	if (bodies->framing != FRAMING_HTTP2)
		return false;
	/* A header has gone by unread. */
	if (distance < 0)
		bodies->framing = FRAMING_UNKNOWN;
	return distance >= 0 && (__u32)distance < length &&
	       (bodies->from == bodies->until || !distance);
}

/* Sends some of the next `length` bytes, and returns how many; or 0 if the copy must stop. */
static __always_inline __u64 send_some(struct copy *copy, __u64 length)
{
	struct io_event *event = &copy->event;
	struct bodies *bodies = &copy->bodies;
	__u64 skipped = copy->skip_until - least(copy->skip_until, event->offset);
	__s32 to_gap = distance_to(copy, bodies->from), to_end = distance_to(copy, bodies->until);

	if (bodies->framing && bodies->from != bodies->until && to_end > 0) {
		length = least(length, to_gap > 0 && !skipped ? to_gap : to_end);
		if (to_gap <= 0)
			skipped = length;
	}
	__u64 address = skipped || !copy->budget ? 0 : copy->piece.base;

	if (address || skipped)
		length = least(length, skipped ? skipped : least(copy->budget, EVENT_BYTES_MAX));
	event->length = length;
	event->rest = copy->left - length;
	if (send_piece(event, is_shed(copy) ? 0 : address, copy->early) == SENT_NOTHING)
		return 0;
	copy->left -= length;
	copy->budget -= address ? length : 0;
	return length;
}

/*
 * Sends one piece of the thread's copy, and returns the enum step to take next. It takes no
 * pointer, so that every kernel checks it once and not once for each turn of the loops around it.
 */
__noinline int bytes_step(void)
{
	struct thread *thread = thread_of(current_tid());

	if (!thread)
		return STEP_NONE;
	struct copy *copy = &thread->copy;

	if (!copy->piece.length && !next_piece(copy))
		return STEP_NONE;
	__u64 length = least(copy->piece.length, copy->passed);

	if (length) {
		copy->passed -= length;
	} else if (copy->piece.length) {
		length = least(copy->piece.length, copy->left);
		if (copy->bodies.framing == FRAMING_HTTP1_DUE) {
			copy->bodies.framing = FRAMING_HTTP1;
			if (length >= BODIES_START_BYTES_MIN)
				return STEP_HEAD;
		} else if (frame_is_due(copy, length)) {
			return STEP_FRAME;
		}
		length = send_some(copy, length);
		if (!length)
			return STEP_NONE;
	}
	copy->piece.base += length;
	copy->piece.length -= length;
	return copy->left ? STEP_NEXT : STEP_NONE;
}

__noinline int bytes_steps(void)
{
	for (int i = 0; i < STEPS; i++) {
		enum step step = bytes_step();

		if (step == STEP_NONE)
			return false;
		if (step != STEP_NEXT)
			bodies_read(step == STEP_HEAD);
	}
	return true;
}

__noinline int bytes_in_message(__u64 address)
{
	__u32 length = 0;

	bpf_probe_read_user(&length, sizeof(length), &((struct message *)address)->length);
	return length;
}

__noinline int bytes_in_messages(__u64 address, __u32 count)
{
	int sum = 0;

	for (__u64 i = 0; i < MESSAGES_MAX && i < count; i++)
		sum += bytes_in_message(address + i * sizeof(struct message));
	return sum;
}

static __always_inline void start_copy(struct copy *copy, const struct buffer *buffer)
{
	enum layout layout = buffer->layout;

	copy->piece.base = copy->next_iovec = copy->next_message = buffer->address;
	copy->piece.length = layout == LAYOUT_FLAT ? buffer->length : 0;
	copy->iovecs_left = layout == LAYOUT_VECTOR ? buffer->length : 0;
	copy->messages_left = layout == LAYOUT_MESSAGES ? buffer->length : 0;
	copy->message_left = ~0U;
}

/* Whether its bytes cannot be read, and the collector times it by their turns. */
static __always_inline bool is_timed(const struct conn *conn)
{
	return conn->content >= CONTENT_CIPHER && !conn->session &&
	       (conn->side != SIDE_UPSTREAM || conn->linked || conn->is_unix);
}

/* How many of a call's leading bytes are copied. */
static __always_inline __u32 wanted_bytes(const struct conn *conn, __u32 direction, __u32 count)
{
	if (conn->content == CONTENT_CLEAR)
		return CALL_BYTES_MAX;
	if (conn->content != CONTENT_CIPHER || conn->side != SIDE_EDGE)
		return 0;
	if (conn->is_old || conn->offset[direction] >= HANDSHAKE_BYTES_MAX)
		return conn->session ? 0 : RECORD_HEADER_BYTES;
	if (direction == READS || !conn->session || count == ALERT_BYTES ||
	    count == TLS13_ALERT_BYTES)
		return HANDSHAKE_BYTES_MAX;
	return 0;
}

/* Sends the bytes of the thread's copy that are left, by their length alone. */
__noinline int bytes_skip_rest(void)
{
	struct thread *thread = thread_of(current_tid());

	if (!thread)
		return 0;
	thread->copy.event.length = thread->copy.left;
	thread->copy.event.rest = 0;
	return send_piece(&thread->copy.event, 0, false);
}

static __always_inline bool is_answer(const struct conn *conn, const __u32 direction)
{
	return (direction == WRITES) != (conn->side == SIDE_UPSTREAM);
}

/* Sets what the copy needs to know of the turn that its bytes belong to. */
static __always_inline void take_turn(struct conn *conn, struct copy *copy, const __u32 direction)
{
	__u64 offset = conn->offset[direction];
	bool is_new = conn->turn != direction;

	if (is_new)
		conn->turn_offset = offset;
	conn->turn = direction;
	copy->bulk_from = offset - ((__u32)offset - conn->turn_offset) +
			  (is_answer(conn, direction) ? ANSWER_START_BYTES : REQUEST_START_BYTES);
	copy->bodies = conn->bodies;
	copy->is_at_edge = conn->side == SIDE_EDGE;
	copy->heads_left = BODIES_HEADS_MAX;
	if (!is_answer(conn, direction) || conn->content != CONTENT_CLEAR)
		copy->bodies.framing = FRAMING_UNKNOWN;
	else if (is_new && copy->bodies.framing != FRAMING_HTTP2)
		copy->bodies = (struct bodies){offset, offset, .framing = FRAMING_HTTP1_DUE};
}

/* Sends the buffer's bytes from `from` up to `to`, and returns how many that was. */
static __always_inline __u32 send_range(struct conn *conn, struct transfer *transfer,
					const __u32 direction, __u32 from, __u32 to, bool early)
{
	struct kernel_shared *page = shared_page();
	struct thread *thread = thread_of(current_tid());

	if (!page || !thread)
		return 0;
	struct conn_hint *hint = &page->hints[conn->id % HINT_SLOTS];
	struct copy *copy = &thread->copy;
	struct io_event *event = &copy->event;
	__u8 losses = conn->losses;

	start_copy(copy, &transfer->buffer);
	copy->passed = from;
	copy->left = to - from;
	copy->early = early;
	copy->budget = wanted_bytes(conn, direction, to);
	copy->skip_until = hint->conn == conn->id && hint->decrypted == conn->decrypted
				   ? hint->skip_until[direction]
				   : 0;
	take_turn(conn, copy, direction);
	*event = transfer->event;
	event->head.type = direction == READS ? EVENT_READ : EVENT_WRITE;
	event->head.conn = conn->id;
	event->head.conn_losses = losses;
	event->head.flags |= (conn->session ? EVENT_BOUND : 0) |
			     (conn->content == CONTENT_CLEAR ? 0 : EVENT_OPAQUE);
	event->offset = conn->offset[direction];
	event->read_seq = conn->read_seq;

	if (transfer->buffer.address && (copy->budget || early))
		for (int i = 0; i < STEPS && bytes_steps(); i++)
			;
	if (copy->left && !early)
		bytes_skip_rest();
	if (is_answer(conn, direction) && conn->content == CONTENT_CLEAR)
		conn->bodies = copy->bodies;
	if (event->head.conn_losses != losses)
		conn->losses = event->head.conn_losses;
	__u32 sent = event->offset - conn->offset[direction];

	conn->offset[direction] = event->offset;
	return sent;
}

/*
 * Before Linux 6.8 the verifier may take the numbers that a static function reads from its caller's
 * stack to be the same at every call, and then removes the branches for the others. A helper's
 * write makes them unknown to it.
 */
static __always_inline void hide_from_verifier(struct transfer *transfer)
{
	if (settings.has_static_functions)
		bpf_probe_read_kernel(transfer, sizeof(*transfer), transfer);
}

/* From its first plaintext on, a connection's bytes come from the TLS library alone. */
static __always_inline void choose_stream(struct conn *conn, const struct transfer *transfer)
{
	struct kernel_shared *page = shared_page();

	if (!(transfer->event.head.flags & EVENT_DECRYPTED) || !page)
		return;
	__u8 gaps = page->tls_gaps;

	if (conn->decrypted && conn->tls_gaps != gaps)
		conn_lose_place(conn);
	conn->tls_gaps = gaps;
	if (conn->decrypted)
		return;
	conn->decrypted = true;
	conn->content = CONTENT_UNKNOWN;
	conn->offset[READS] = conn->offset[WRITES] = conn->turn_offset = conn->ahead = 0;
	conn->bodies = (struct bodies){};
}

__noinline int bytes_read(struct conn *conn, struct transfer *transfer, __u32 count)
{
	if (!conn || !transfer)
		return 0;
	hide_from_verifier(transfer);
	choose_stream(conn, transfer);
	if (conn->content == CONTENT_UNKNOWN && conn->side != SIDE_UPSTREAM)
		sniff_content(conn, &transfer->buffer, count);
	if (conn->content == CONTENT_CLEAR || conn->side == SIDE_EDGE || is_timed(conn))
		send_range(conn, transfer, READS, 0, count, false);
	return 0;
}

/*
 * The peer can read, and answer, before a write returns. So the start of the buffer is sent now.
 * What the socket does not take, the writer will offer again, and `ahead` keeps it from being sent
 * twice.
 */
__noinline int bytes_write_begin(struct conn *conn, struct transfer *transfer)
{
	if (!conn || !transfer || !conn->established)
		return 0;
	hide_from_verifier(transfer);
	choose_stream(conn, transfer);
	if (conn->content == CONTENT_UNKNOWN && conn->side == SIDE_UPSTREAM)
		sniff_content(conn, &transfer->buffer, ~0ULL);
	if ((conn->content == CONTENT_CLEAR || is_timed(conn)) && conn->ahead < EVENT_BYTES_MAX)
		conn->ahead +=
			send_range(conn, transfer, WRITES, conn->ahead, EVENT_BYTES_MAX, true);
	return 0;
}

__noinline int bytes_write_end(struct conn *conn, struct transfer *transfer, long result)
{
	if (!conn || !transfer)
		return 0;
	if (result <= 0) {
		if (result && result != -EAGAIN && result != -EINTR && result != -ERESTARTSYS)
			conn->ahead = 0;
		return 0;
	}
	hide_from_verifier(transfer);
	choose_stream(conn, transfer);
	if (result <= conn->ahead) {
		conn->ahead -= result;
		return 0;
	}
	if (conn->content == CONTENT_UNKNOWN && conn->side == SIDE_UPSTREAM)
		sniff_content(conn, &transfer->buffer, result);
	/* Unreadable writes upstream are reported by length: the proxy may be forwarding unseen. */
	if (conn->content != CONTENT_UNKNOWN || conn->side == SIDE_UPSTREAM)
		send_range(conn, transfer, WRITES, conn->ahead, result, false);
	conn->ahead = 0;
	return 0;
}
