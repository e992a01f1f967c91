/* Decides what a connection carries, and so whether its bytes may be copied. */
#include "bpf/conn.h"
#include "bpf/protocols.h"

#define HTTP2_PREFACE_START 0x50524920 /* "PRI " */

/* Each rule is a function, or the verifier would check it anew for each way past the others. */
#define RULE_FUNCTION(name)                                                                        \
	__noinline int sniff_##name(__u64 address, __u64 count)                                    \
	{                                                                                          \
		__u8 first[PROTOCOLS_START_BYTES] = {};                                            \
                                                                                                   \
		barrier_var(count);                                                                \
		if (count > sizeof(first))                                                         \
			count = sizeof(first);                                                     \
		return !bpf_probe_read_user(first, count, (void *)address) &&                      \
		       name##_starts(first, count);                                                \
	}
PROTOCOLS(RULE_FUNCTION)
RULE_FUNCTION(proxy_header)

static __always_inline bool sniff_is_known(__u64 address, __u64 count)
{
#define STARTS_OR(name) sniff_##name(address, count) ||
	return PROTOCOLS(STARTS_OR) sniff_proxy_header(address, count);
}

/* Judges a connection by the first bytes of its requests' direction. */
__noinline int sniff_content(struct conn *conn, const struct buffer *buffer, __u64 count)
{
	__u32 word = 0;

	if (!conn || !buffer || !buffer->address)
		return 0;
	struct iovec first = {buffer->address, buffer->length};

	if (buffer->layout == LAYOUT_MESSAGES)
		bpf_probe_read_user(&first.base, sizeof(first.base),
				    &((struct message *)first.base)->iovecs);
	if (buffer->layout != LAYOUT_FLAT)
		bpf_probe_read_user(&first, sizeof(first), (void *)first.base);
	count = first.length = least(count, first.length);
	barrier_var(count);
	if (count > sizeof(word))
		count = sizeof(word);
	if (!count || bpf_probe_read_user(&word, count, (void *)first.base))
		return 0;
	word = bpf_ntohl(word);
	bool is_tls =
		word >> 24 >= 20 && word >> 24 <= 23 && (count < 2 || (word >> 16 & 255) == 3);

	if (is_tls && !conn->decrypted)
		conn->content = conn->side == SIDE_INNER ? CONTENT_FOREIGN : CONTENT_CIPHER;
	else if (conn->side == SIDE_EDGE || sniff_is_known(first.base, first.length))
		conn->content = CONTENT_CLEAR;
	else if (!conn->is_old) /* an old one may be in the middle of a message */
		conn->content = CONTENT_FOREIGN;
	if (word == HTTP2_PREFACE_START && !conn->is_old)
		conn->bodies.framing = FRAMING_HTTP2;
	if (conn->side == SIDE_INNER && conn->content == CONTENT_CLEAR)
		process_enlist(false, conn->is_proxy);
	return 0;
}
