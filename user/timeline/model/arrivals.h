/* When each unread byte of a connection reached the kernel, by TCP sequence number. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* No receive window is this large, so such a packet belongs to an earlier use of the same ports. */
#define WINDOW_MAX (1 << 26)

/* One packet or, once the list is full, a run of them whose inner times are unknown. */
struct arrival {
	uint32_t seq, end_seq;
	uint64_t first_mono_ns, last_mono_ns;
};

/* By how many bytes one sequence number is past another. They wrap. */
static inline int32_t seq_ahead(uint32_t seq, uint32_t of)
{
	return (int32_t)(seq - of);
}

/* Starts zeroed. */
struct arrivals {
	struct arrival *items; /* in the order in which they came */
	uint16_t count, capacity;
	bool has_floor;
	uint32_t floor_seq;	   /* everything before it has been read */
	uint32_t end_seq;	   /* after the highest byte so far */
	uint64_t latest_mono_ns;   /* of the last packet with new bytes, or 0 */
	uint64_t consumed_mono_ns; /* of the last one that has been read, or 0 */
};

/* It passes over a copy of a packet that it has. */
void arrivals_add(struct arrivals *arrivals, const struct arrival *new);

/* For a copy whose original is known to have been dropped. */
void arrivals_add_again(struct arrivals *arrivals, const struct arrival *new);

/* When this byte came; 0 where that was not seen. */
uint64_t arrivals_of_byte(const struct arrivals *arrivals, uint32_t seq);

/* When this byte and all before it had come; 0 where that was not seen. */
uint64_t arrivals_through_byte(const struct arrivals *arrivals, uint32_t seq);

/* How many bytes from `seq` on have come. */
uint32_t arrivals_from(const struct arrivals *arrivals, uint32_t seq);

/* Forgets the bytes before `seq`. */
void arrivals_consume(struct arrivals *arrivals, uint32_t seq);

/* Frees the list if it is empty. */
void arrivals_shrink(struct arrivals *arrivals);

void arrivals_clear(struct arrivals *arrivals);
