#include "reconcile/warnings.h"

void reconcile_warn(const struct reconciliation *reconciliation, complaint *complain)
{
	const int64_t *counts = reconciliation->counts;
	int64_t matched =
		counts[RECONCILE_LATE] + counts[RECONCILE_APPLIED_LATE] + counts[RECONCILE_ON_TIME];
	int64_t missing = counts[RECONCILE_LOST] + counts[RECONCILE_NOT_COVERED];

	if (!matched && !missing)
		complain("warning: the gateway's log lists no event to check");
	if (!matched && missing && counts[RECONCILE_UNEXPECTED])
		complain("warning: no id in the log was recorded; check that its event_id column "
			 "holds the id that callbacks carry");
	if (reconciliation->without_id && counts[RECONCILE_LOST])
		complain(
			"warning: %lld recorded requests have no event id, and a lost event may be "
			"among them; see trace --id",
			(long long)reconciliation->without_id);
	if (reconciliation->hosts.unreadable && counts[RECONCILE_LOST])
		complain(
			"warning: some traffic could not be read, and a lost event may be in it; see "
			"hooklag doctor");
	if (reconciliation->hosts.unreadable && !matched && counts[RECONCILE_NOT_COVERED])
		complain(
			"warning: some traffic could not be read, and no event was seen in the rest; "
			"see hooklag doctor");
	if (reconciliation->shortened)
		complain(
			"warning: %lld ids in the log match recorded ones but for leading zeros, which "
			"a spreadsheet drops; use the original export",
			(long long)reconciliation->shortened);
	if (reconciliation->early)
		complain("warning: %lld events arrived before they were sent; check --zone, and "
			 "hooklag clock",
			 (long long)reconciliation->early);
}
