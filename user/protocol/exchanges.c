#include "protocol/exchanges.h"

#include <stdlib.h>
#include <string.h>

/* An array up to this size stays through idle times; a larger one is given back. */
#define KEPT_CAPACITY 16

static bool grow(struct exchanges *exchanges)
{
	size_t capacity = exchanges->many ? 2 * exchanges->capacity : KEPT_CAPACITY;

	if (capacity > PROTOCOL_EXCHANGES_MAX)
		return false;

	struct open_exchange *many = reallocarray(exchanges->many, capacity, sizeof(*many));

	if (!many)
		return false;
	if (!exchanges->many)
		many[0] = exchanges->one;
	exchanges->many = many;
	exchanges->capacity = capacity;
	return true;
}

struct open_exchange *exchanges_add(struct exchanges *exchanges)
{
	if (exchanges->count == (exchanges->many ? exchanges->capacity : 1) && !grow(exchanges))
		return NULL;

	struct open_exchange *exchange = exchanges_at(exchanges, exchanges->count++);

	*exchange = (struct open_exchange){0};
	return exchange;
}

struct open_exchange *exchanges_find(struct exchanges *exchanges, uint32_t stream)
{
	size_t low = 0, high = exchanges->count;

	/* A client opens streams in rising order. */
	while (low < high) {
		size_t middle = (low + high) / 2;
		struct open_exchange *exchange = exchanges_at(exchanges, middle);

		if (exchange->stream == stream)
			return exchange;
		if (exchange->stream < stream)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

void *exchanges_remove(struct exchanges *exchanges, struct open_exchange *exchange)
{
	void *handle = exchange->handle;
	struct open_exchange *last = exchanges_at(exchanges, --exchanges->count);

	memmove(exchange, exchange + 1, (last - exchange) * sizeof(*exchange));
	if (!exchanges->count && exchanges->capacity > KEPT_CAPACITY)
		exchanges_clear(exchanges);
	return handle;
}

void exchanges_shrink(struct exchanges *exchanges)
{
	struct open_exchange *many = exchanges->many;

	if (exchanges->count > 1)
		return;
	*exchanges = (struct exchanges){.one = exchanges->count ? *exchanges_at(exchanges, 0)
								: (struct open_exchange){0},
					.count = exchanges->count};
	free(many);
}

void exchanges_clear(struct exchanges *exchanges)
{
	free(exchanges->many);
	*exchanges = (struct exchanges){0};
}
