#include "view/terminal/diagnose.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "record/json.h"

#define WIDTH 100
#define INDENT 13
/* The longest that a text grows when every byte is escaped. */
#define SAFE_SIZE (6 * DIAGNOSIS_TEXT_SIZE)

/* The bytes of `text` that fit a line. It breaks at a space if it can, and never in a character. */
static size_t line_length(const char *text, int width)
{
	size_t length = 0, last_space = 0;

	for (int column = 0; text[length];) {
		char character[5] = {text[length]};
		size_t size = 1;

		for (; size < 4 && (text[length + size] & 0xc0) == 0x80; size++)
			character[size] = text[length + size];
		if (character[0] == ' ')
			last_space = length;
		column += text_width(character);
		if (column > width)
			return last_space ? last_space : length;
		length += size;
	}
	return length;
}

static void print_wrapped(FILE *out, const char *label, int indent, const char *text)
{
	char safe[SAFE_SIZE];
	const char *rest = text_safe(safe, sizeof(safe), text);

	do {
		size_t length = line_length(rest, WIDTH - indent);

		fprintf(out, "%-*s%.*s\n", indent, label, (int)length, rest);
		rest += length + strspn(rest + length, " ");
		label = "";
	} while (*rest);
}

static void print_period(FILE *out, const struct finding *finding)
{
	char first[TIMESTAMP_SIZE], last[TIMESTAMP_SIZE];

	if (finding->first_at == NUMBER_NULL)
		return;
	timestamp_format(first, finding->first_at, NULL);
	timestamp_format(last, finding->last_at, NULL);
	first[10] = last[10] = ' ';
	first[19] = last[19] = '\0';
	fprintf(out, "%-*s%s to %s UTC\n", INDENT, "   When:", first,
		strncmp(first, last, 10) ? last : last + 11);
}

static void print_finding(FILE *out, const struct finding *finding, size_t number,
			  const struct palette *palette)
{
	char heading[DIAGNOSIS_TEXT_SIZE], label[24], delay[48] = "";

	if (finding->delay_us != NUMBER_NULL)
		snprintf(delay, sizeof(delay), "%s of delay in all, ",
			 TEXT_DURATION(finding->delay_us));
	snprintf(label, sizeof(label), "%zu. ", number);
	snprintf(heading, sizeof(heading), "%s%s%s (%s%s confidence)", cause_name(finding->cause),
		 finding->host[0] ? " on " : "", finding->host, delay,
		 confidence_name(finding->confidence));
	fprintf(out, "\n%s", palette->bold);
	print_wrapped(out, label, (int)strlen(label), heading);
	fputs(palette->reset, out);
	print_wrapped(out, "   Evidence:", INDENT, finding->evidence);
	print_period(out, finding);
	print_wrapped(out, "   Next:", INDENT, finding->next);
}

void verdict_print(FILE *out, const struct verdict *verdict)
{
	const struct palette *palette = text_palette(out);
	enum cause cause = verdict->findings[0].cause;
	const char *colour = cause == CAUSE_HEALTHY	 ? palette->green
			     : cause <= CAUSE_CANNOT_SEE ? palette->yellow
							 : palette->red;

	fprintf(out, "Verdict: %s%s%s%s - %s\n", palette->bold, colour, cause_name(cause),
		palette->reset, cause_meaning(cause));
	for (size_t i = 0; i < verdict->finding_count; i++)
		print_finding(out, &verdict->findings[i], i + 1, palette);
	if (verdict->warning_count)
		fputc('\n', out);
	for (size_t i = 0; i < verdict->warning_count; i++)
		print_wrapped(out, "Warning:", 9, verdict->warnings[i]);
}

static void print_finding_json(FILE *out, const struct finding *finding)
{
	fprintf(out, "{\"cause\":\"%s\",\"host\":", cause_name(finding->cause));
	json_print_text(out, finding->host);
	fprintf(out, ",\"callbacks\":%" PRId64 ",\"evidence\":", finding->callbacks);
	json_print_text(out, finding->evidence);
	fputs(",\"next\":", out);
	json_print_text(out, finding->next);
	fprintf(out, ",\"confidence\":\"%s\",\"delay_ms\":", confidence_name(finding->confidence));
	json_print_ms(out, finding->delay_us);
	fputs(",\"offset_ms\":", out);
	json_print_ms(out, finding->offset_us);
	fputs(",\"first_at\":", out);
	json_print_time(out, finding->first_at);
	fputs(",\"last_at\":", out);
	json_print_time(out, finding->last_at);
	fputc('}', out);
}

void verdict_print_json(FILE *out, const struct verdict *verdict)
{
	fprintf(out,
		"{\"verdict\":\"%s\",\"confidence\":\"%s\",\"callbacks\":%" PRId64
		",\"findings\":[",
		cause_name(verdict->findings[0].cause),
		confidence_name(verdict->findings[0].confidence), verdict->callbacks);
	for (size_t i = 0; i < verdict->finding_count; i++) {
		fputs(i ? "," : "", out);
		print_finding_json(out, &verdict->findings[i]);
	}
	fputs("],\"warnings\":[", out);
	for (size_t i = 0; i < verdict->warning_count; i++) {
		fputs(i ? "," : "", out);
		json_print_text(out, verdict->warnings[i]);
	}
	fputs("]}\n", out);
}
