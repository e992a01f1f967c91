#include "report/sums.h"

#include "record/judge.h"

void sums_add(struct sums *sums, const struct callback *callback)
{
	sums->callbacks++;
	sums->failed += judge_is_failure(callback);
	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		if (callback->segment_us[i] > 0)
			sums->segment_us[i] += callback->segment_us[i];
}

double sums_mean_us(const struct sums *sums, enum segment segment)
{
	return sums->callbacks ? sums->segment_us[segment] / sums->callbacks : 0;
}

double sums_mean_total_us(const struct sums *sums)
{
	double total_us = 0;

	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		total_us += sums_mean_us(sums, i);
	return total_us;
}

size_t sums_rank(const struct sums *sums, double least_share, enum segment ranked[SEGMENT_COUNT])
{
	double least_us = least_share * sums_mean_total_us(sums);
	size_t count = 0;

	for (size_t i = 0; i < SEGMENT_COUNT; i++) {
		size_t place = count;

		if (sums->segment_us[i] <= 0 || sums_mean_us(sums, i) < least_us)
			continue;
		for (; place && sums->segment_us[ranked[place - 1]] < sums->segment_us[i]; place--)
			ranked[place] = ranked[place - 1];
		ranked[place] = i;
		count++;
	}
	return count;
}
