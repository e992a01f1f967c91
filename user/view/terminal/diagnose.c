#include "view/terminal/diagnose.h"

#include <string.h>

#include "base/text.h"
#include "diagnose/telling.h"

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

static void print_finding(FILE *out, const struct verdict *verdict, const struct finding *finding,
			  size_t number)
{
	const struct palette *palette = text_palette(out);
	char text[DIAGNOSIS_TEXT_SIZE], label[24], delay[48] = "";

	if (finding->delay_us != NUMBER_NULL)
		snprintf(delay, sizeof(delay), "%s of delay in all, ",
			 TEXT_DURATION(finding->delay_us));
	snprintf(label, sizeof(label), "%zu. ", number);
	snprintf(text, sizeof(text), "%s%s (%s%s confidence)", cause_name(finding->cause),
		 TELLING_PLACE(finding), delay, confidence_name(finding->confidence));
	fprintf(out, "\n%s", palette->bold);
	print_wrapped(out, label, (int)strlen(label), text);
	fputs(palette->reset, out);
	print_wrapped(out, "   Evidence:", INDENT, finding->evidence);
	if (finding->period_count)
		print_wrapped(out, "   When:", INDENT, telling_when(text, finding, verdict->zone));
	for (const struct finding *instance = NULL;
	     (instance = telling_next_instance(verdict, finding, instance));)
		print_wrapped(out, "   Where:", INDENT, telling_instance(text, instance, finding));
	print_wrapped(out, "   Next:", INDENT, finding->next);
}

const char *verdict_colour(const struct palette *palette, enum cause cause)
{
	if (cause == CAUSE_HEALTHY)
		return palette->green;
	return cause == CAUSE_NO_TRAFFIC || cause == CAUSE_CANNOT_SEE ? palette->yellow
								      : palette->red;
}

void verdict_print(FILE *out, const struct verdict *verdict)
{
	const struct palette *palette = text_palette(out);
	const struct finding *told[DIAGNOSIS_FINDINGS_MAX];
	enum cause cause = verdict->findings[0].cause;
	int used = (int)(strlen("Verdict:  - ") + strlen(cause_name(cause)));
	size_t length = line_length(verdict->meaning, WIDTH - used);

	fprintf(out, "Verdict: %s%s%s%s - %.*s\n", palette->bold, verdict_colour(palette, cause),
		cause_name(cause), palette->reset, (int)length, verdict->meaning);
	if (verdict->meaning[length])
		print_wrapped(out, "", used, verdict->meaning + length + 1);
	for (size_t i = 0, count = telling_order(verdict, told); i < count; i++)
		print_finding(out, verdict, told[i], i + 1);
	if (verdict->warning_count)
		fputc('\n', out);
	for (size_t i = 0; i < verdict->warning_count; i++)
		print_wrapped(out, "Warning:", 9, verdict->warnings[i]);
}
