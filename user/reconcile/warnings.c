#include "reconcile/warnings.h"

#include "base/text.h"
#include "reconcile/notes.h"

static const struct reconcile_notice *first_with_id(const struct reconcile_notices *notices)
{
	const struct reconcile_notice *first = NULL;

	for (size_t i = 0; i < notices->count; i++) {
		const struct reconcile_notice *each = &notices->all[i];

		if (*each->ids[ID_EVENT] &&
		    (!first || each->attempts[0]->arrived_at < first->attempts[0]->arrived_at))
			first = each;
	}
	return first;
}

/* An id of each side shows at a glance what differs. The notes have none: others read those. */
static void warn_of_no_match(const struct reconciliation *reconciliation,
			     const struct reconcile_listing *listing, const char *name,
			     complaint *complain)
{
	char kinds[RECONCILE_NOTE_SIZE] = "";
	FILE *out = memory_checked(fmemopen(kinds, sizeof(kinds), "w"));
	const struct reconcile_notice *notice = first_with_id(&reconciliation->notices);

	reconcile_write_kinds(out, reconciliation, listing);
	fclose(out);
	complain("warning: no id in %s was recorded. %s", name, kinds);
	complain("the file has, for example, %s", TEXT_SAFE(listing->keys->text));
	for (enum id_kind kind = 0; notice && kind < ID_KIND_COUNT; kind++)
		if (*notice->ids[kind])
			complain("a callback has the %s %s", id_field_names[kind],
				 TEXT_SAFE(notice->ids[kind]));
}

static const struct reconcile_event *first_with(const struct reconciliation *reconciliation,
						enum reconcile_doubt doubt)
{
	for (size_t i = 0; i < reconciliation->event_count; i++)
		if (reconciliation->events[i]->doubt == doubt)
			return reconciliation->events[i];
	return NULL;
}

static void warn_of_matches(const struct reconciliation *reconciliation, complaint *complain)
{
	const struct reconcile_listing *file = &reconciliation->file;
	const char *name = reconcile_clock(reconciliation) == BILL_CLOCK_ORDER
				   ? "the orders"
				   : "the gateway's file";

	if ((int64_t)reconciliation->event_count == reconciliation->counts[RECONCILE_UNEXPECTED])
		complain("warning: there is no event to check in %s", name);
	else if (!file->matched_kinds)
		warn_of_no_match(reconciliation, file, name, complain);
	else if (reconciliation->orders.keys && !reconciliation->orders_matched)
		warn_of_no_match(reconciliation, &reconciliation->orders, "the orders", complain);
	if (reconciliation->shortened)
		complain("warning: %s in the file %s but for leading zeros, "
			 "which a spreadsheet drops; use the original export",
			 TEXT_COUNT(reconciliation->shortened, "id"),
			 TEXT_AGREE(reconciliation->shortened,
				    "{matches a recorded one|match recorded ones}"));
}

void reconcile_warn(const struct reconciliation *reconciliation, complaint *complain)
{
	const struct reconcile_event *unwatched = first_with(reconciliation, DOUBT_HOST_OFF);

	warn_of_matches(reconciliation, complain);
	if (reconciliation->without_id && first_with(reconciliation, DOUBT_STRAY))
		complain(
			"warning: %lld recorded requests have no id, and an event that was not seen "
			"may be among them; see trace --id",
			(long long)reconciliation->without_id);
	if (reconciliation->hosts.unreadable && (first_with(reconciliation, DOUBT_MISSED) ||
						 first_with(reconciliation, DOUBT_NO_MATCH)))
		complain("warning: some traffic could not be read, and an event that was not seen "
			 "may be in it; see hooklag doctor");
	if (unwatched)
		complain(
			"warning: %s was not recording when some events were due; if it was out of "
			"service, leave its file out",
			TEXT_SAFE(unwatched->cause));
	if (reconciliation->early)
		complain("warning: %s arrived before %s sent; check --zone, and "
			 "hooklag clock",
			 TEXT_COUNT(reconciliation->early, "event"),
			 TEXT_AGREE(reconciliation->early, "{it was|they were}"));
	else if (first_with(reconciliation, DOUBT_TWO_TIMES))
		complain("warning: the file and the notices give different times for some events; "
			 "check --zone");
}
