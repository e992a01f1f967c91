#include "view/terminal/reach.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "base/timestamp.h"

#define ROW "%-8.8s  %-6s  %-5s %8s %8s %8s %8s %8s  %s\n"

void reach_print_row(FILE *out, const struct reach_result *result, bool first)
{
	static const char *const chains[] = {"-", "BAD", "ok"};
	ARRAY_COVERS(chains, TRUTH_COUNT);
	const struct reach_sample *sample = &result->sample;
	const struct palette *palette = text_palette(out);
	char status[24] = "-";

	if (first)
		fprintf(out, ROW, "UTC", "STATUS", "CHAIN", "DNS", "TCP", "TLS", "WAIT", "TOTAL",
			"ADDRESS");
	if (sample->status != NUMBER_NULL)
		snprintf(status, sizeof(status), "%" PRId64, sample->status);
	fprintf(out, ROW, TIMESTAMP(result->at, NULL) + 11, status, chains[sample->chain_ok],
		TEXT_DURATION(sample->phase_us[REACH_DNS]),
		TEXT_DURATION(sample->phase_us[REACH_TCP]),
		TEXT_DURATION(sample->phase_us[REACH_TLS]),
		TEXT_DURATION(sample->phase_us[REACH_WAIT]), TEXT_DURATION(sample->total_us),
		result->address[0] ? result->address : "-");
	if (result->problem)
		fprintf(out, "  %s%s%s\n", palette->red, TEXT_SAFE(result->error), palette->reset);
	else if (sample->status >= 300 && sample->status < 400)
		fputs("  a redirect: if a POST gets it too, register its target with the provider\n",
		      out);
}
