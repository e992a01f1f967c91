/* Finds which payment event a request carries, and whether its answer acknowledges it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "provider/facts.h"
#include "provider/limits.h"
#include "provider/route.h"
#include "record/record.h"

struct provider_set;

/* `warn` gets each distinct warning once. On a bad route, returns NULL and fills `error`. */
struct provider_set *provider_set_new(const struct provider_route *routes, size_t count,
				      void (*warn)(const char *message), char *error,
				      size_t error_size);
void provider_set_free(struct provider_set *set);

/* Bodies that were cut short because all the memory for unfinished ones was in use. */
uint64_t provider_set_dropped(const struct provider_set *set);

/*
 * One request and its answer. Calls come in this order, except that an early answer's body may
 * come before the request's end. Any call between provider_begin and provider_end may be left out.
 */
struct provider_reading;

struct provider_reading *provider_begin(struct provider_set *set);
void provider_header(struct provider_reading *reading, const char *lower_name, size_t name_length,
		     const char *value, size_t value_length);
void provider_path(struct provider_reading *reading, const char *path, size_t length);
/* A browser sent it. Where memory is short, its body is cut before any other, and not counted. */
void provider_give_way(struct provider_reading *reading);
/* Its headers could not be decoded. Its body is kept for provider_borrow_headers, even if cut. */
void provider_miss_headers(struct provider_reading *reading);
/*
 * Fills in the missed headers from a proxy's copy of the request, at any time before its end. What
 * the copy says of a balancer is left out, since the proxy may have added that.
 */
void provider_borrow_headers(struct provider_reading *reading, const struct provider_reading *copy);
/* `data` is NULL for bytes that were not captured; the body counts as cut there. */
void provider_body(struct provider_reading *reading, const uint8_t *data, size_t length);
/* Forgets the headers and the body. The facts last until provider_end. */
const struct provider_facts *provider_request_end(struct provider_reading *reading, bool whole);
void provider_response_body(struct provider_reading *reading, const uint8_t *data, size_t length);
/*
 * `status` is 0 where no answer was sent. Null for an unrecognised sender, and where the rule
 * needs a body that was compressed or not captured.
 */
enum truth provider_acked(const struct provider_reading *reading, int status, bool compressed);
void provider_end(struct provider_reading *reading);
