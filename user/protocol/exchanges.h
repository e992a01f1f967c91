/* The exchanges that are open on one connection, oldest first. */
#pragma once

#include "protocol/sink.h"

struct open_exchange {
	void *handle; /* the caller's; NULL where it wants to hear no more */
	uint32_t stream;
	int32_t window_used; /* in HTTP/2: bytes of the response, less what the client has granted
				since */
	bool is_head : 1;
	bool is_connect : 1;
	bool request_ended : 1;
	bool has_final_status : 1;
	bool answered_early : 1;
};

/* Starts zeroed. The usual single exchange needs no allocation. */
struct exchanges {
	struct open_exchange *many;
	struct open_exchange one;
	uint16_t count, capacity;
};

static inline struct open_exchange *exchanges_at(struct exchanges *exchanges, size_t index)
{
	return exchanges->many ? &exchanges->many[index] : &exchanges->one;
}

/* NULL when PROTOCOL_EXCHANGES_MAX are open. Adding and removing move the others. */
struct open_exchange *exchanges_add(struct exchanges *exchanges);
struct open_exchange *exchanges_find(struct exchanges *exchanges, uint32_t stream);
/* Returns the caller's handle. */
void *exchanges_remove(struct exchanges *exchanges, struct open_exchange *exchange);
/* Gives back the array, if one exchange or none is open. */
void exchanges_shrink(struct exchanges *exchanges);
void exchanges_clear(struct exchanges *exchanges);
