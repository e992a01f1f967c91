/* Applies a store_selection: sorts each request, and says whether it is to be read at all. */
#pragma once

#include "base/complaint.h"
#include "store/query.h"

struct selector;

/* It keeps the selection's texts. */
struct selector *selector_new(const struct store_selection *selection);
void selector_free(struct selector *selector);

/* The enum field_set that it needs to see. */
unsigned selector_fields(const struct selector *selector);

/* Whether a record of any type is of the selection's containers, or may be. */
bool selector_admits(struct selector *selector, const struct record *record);

/* Whether requests are picked by path or provider. */
bool selector_narrows(const struct selector *selector);
bool selector_has_paths(const struct selector *selector);

/* Whether the request cannot be sorted until every recognised callback has been learnt. */
bool selector_needs_paths(const struct selector *selector, const struct callback *request);
void selector_learn(struct selector *selector, const struct callback *recognised);

/* Sets `is_callback`, and returns whether the request is among those to read. */
bool selector_take(struct selector *selector, struct callback *request);

/* Warns of each of its texts that no request has matched, and names those that were seen. */
void selector_warn(const struct selector *selector, complaint *complain);
