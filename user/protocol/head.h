/* Collects a message's head from pieces of any size, for every protocol. */
#pragma once

#include "protocol/sink.h"

#define HEAD_METHOD_MAX 23

/* Held only while a head is unfinished, which keeps an idle connection small. */
struct head {
	size_t method_length, target_length, name_length, value_length;
	int64_t content_length;
	bool expects_continue, is_undecoded;
	bool name_is_cut;
	uint16_t remote_port;
	char method[HEAD_METHOD_MAX + 1];
	char name[PROTOCOL_NAME_MAX];
	char target[PROTOCOL_TARGET_MAX];
	char value[PROTOCOL_VALUE_MAX];
};

/* Returns NULL without memory. The last few released heads are reused; one thread only. */
struct head *head_acquire(void);
/* Takes NULL too, and leaves NULL behind. */
void head_release(struct head **head);

/* Each appends what fits. A name is turned to lower case. */
void head_add_method(struct head *head, const void *bytes, size_t length);
void head_add_target(struct head *head, const void *bytes, size_t length);
void head_add_name(struct head *head, const void *bytes, size_t length);
void head_add_value(struct head *head, const void *bytes, size_t length);

#define head_name_is(head, literal)                                                                \
	((head)->name_length == sizeof(literal) - 1 &&                                             \
	 __builtin_memcmp((head)->name, literal, sizeof(literal) - 1) == 0)

#define head_method_is(head, literal)                                                              \
	((head)->method_length == sizeof(literal) - 1 &&                                           \
	 __builtin_memcmp((head)->method, literal, sizeof(literal) - 1) == 0)

/* The decimal number that the current value starts with, or -1. */
int64_t head_value_number(const struct head *head);
/* Takes the current value as the port from which the sender connected to the proxy. */
void head_take_remote_port(struct head *head);
/* Whether the current field says that a response's body is compressed. */
bool head_field_compresses(const struct head *head);

void head_forget_field(struct head *head);
/* Passes the current field on as a request header, and forgets it. `handle` may be NULL. */
void head_send_field(struct head *head, const struct protocol_sink *sink, void *context,
		     void *handle);
void head_send(struct head *head, const char *protocol, const struct protocol_sink *sink,
	       void *context, void *handle);
