#include "attach/earlier.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "discover/lasting.h"
#include "discover/survey.h"
#include "record/earlier.h"
#include "record/open.h"

/* By then, a request that was read just before the attach is overdue. */
#define ALL_OVERDUE_US (OPEN_OVERDUE_US + 100 * MS_US)
/* Looks take no more than a twentieth of the attacher's time, however many sockets there are. */
#define REST_FACTOR 20
/* A WebSocket can stay doubtful for days. */
#define DOUBTFUL_FOR_US (60 * SECOND_US)

_Static_assert(sizeof(struct earlier_requests) <= PIPE_BUF, "a write must be whole or fail");

int earlier_start(struct earlier *earlier, const struct survey *survey)
{
	*earlier = (struct earlier){.survey = *survey,
				    .attached_mono_us = time_now_us(CLOCK_MONOTONIC)};
	return pipe2(earlier->fds, O_CLOEXEC | O_NONBLOCK) ? -errno : 0;
}

/* Where some of the requests are established, only those are counted. */
static struct earlier_requests summarise(const struct unanswered_look *look)
{
	struct earlier_requests summary = {0};
	size_t overdue = lasting_overdue(look);

	for (size_t i = 0; i < overdue; i++)
		if (look->list[i].evidence > summary.evidence)
			summary.evidence = look->list[i].evidence;
	for (size_t i = 0; i < overdue; i++) {
		const struct unanswered *each = &look->list[i];

		if (summary.evidence && !each->evidence)
			continue;
		if (!summary.count++) {
			summary.oldest_us = each->age_us;
			memcpy(summary.process, each->process, sizeof(summary.process));
		}
		if (!*summary.peer && each->peer != SIZE_MAX && each->wait_evidence &&
		    !strcmp(each->process, summary.process))
			unanswered_name_peer(summary.peer, &look->peers[each->peer]);
	}
	return summary;
}

/*
 * Once the senders of a hang have left, the proxy has no connection to the app, and only its
 * configuration leads there. A trace that follows containers meets proxies that nobody chose, and
 * does not read their files.
 */
static void survey_behind_proxies(struct survey *survey)
{
	struct survey whole;
	char error[256];

	if (!survey->target->any_netns &&
	    !survey_run_with_configs(survey->target, &whole, error, sizeof(error))) {
		survey_free(survey);
		*survey = whole;
	}
}

static void finish(struct earlier *earlier)
{
	earlier->is_done = true;
	unanswered_free(&earlier->look);
	survey_free(&earlier->survey);
	malloc_trim(0);
	memory_give_back_code();
}

void earlier_tend(struct earlier *earlier)
{
	int64_t began_mono_us = time_now_us(CLOCK_MONOTONIC);
	int64_t traced_us = began_mono_us - earlier->attached_mono_us;
	int64_t looked_mono_us = earlier->look.at_mono_us;

	if (earlier->is_done || began_mono_us < earlier->due_mono_us)
		return;
	if (!looked_mono_us) {
		survey_behind_proxies(&earlier->survey);
		unanswered_find(&earlier->look, &earlier->survey);
		earlier->due_mono_us =
			earlier->look.count ? 0 : earlier->attached_mono_us + ALL_OVERDUE_US;
		return;
	}

	bool takes_more = looked_mono_us < earlier->attached_mono_us + ALL_OVERDUE_US;

	lasting_confirm(&earlier->look, &earlier->survey,
			takes_more ? earlier->attached_mono_us : 0);

	struct earlier_requests summary = summarise(&earlier->look);

	if (!summary.evidence && traced_us > DOUBTFUL_FOR_US) {
		summary = (struct earlier_requests){0};
		earlier->look.count = 0;
	}
	/* A collector that has fallen behind gets the next one. */
	bool is_told = write(earlier->fds[1], &summary, sizeof(summary)) > 0;

	if (is_told && !earlier->look.count && traced_us >= ALL_OVERDUE_US)
		finish(earlier);
	else
		earlier->due_mono_us = began_mono_us +
				       REST_FACTOR * (time_now_us(CLOCK_MONOTONIC) - began_mono_us);
}
