/* Judges the callbacks that are open and overdue, apart from all those that have ended. */
#pragma once

#include "diagnose/intake.h"
#include "diagnose/verdict.h"
#include "record/earlier.h"
#include "record/open.h"

/*
 * Puts what they show ahead of the findings of `verdict`, which is a window's. Returns the causes
 * that they show, with CAUSE_OVERDUE if any is overdue.
 */
struct set overdue_judge(const struct intake *trace, const struct open_callbacks *open,
			 struct verdict *verdict);

/*
 * Requests that were hanging before the trace began may be callbacks. They make the verdict
 * CAUSE_OVERDUE, unless it has a cause, and may explain a queue. Returns whether there are any.
 */
bool overdue_judge_earlier(const struct earlier_requests *earlier, struct verdict *verdict);

/* Qualifies a trace's final verdict, if it found no fault or an unexplained queue, by the most such
 * requests that it saw.
 */
void overdue_recall_earlier(const struct earlier_requests *earlier, struct verdict *verdict);
