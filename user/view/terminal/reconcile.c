#include "view/terminal/reconcile.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "export/csv.h"
#include "record/fields.h"
#include "record/json.h"
#include "record/names.h"

#define PERIODS_SHOWN 20
#define TIME(at, zone) timestamp_format((char[TIMESTAMP_SIZE]){0}, (at), (zone))
#define DETAIL(ledger, event) ledger_detail((char[LEDGER_DETAIL_SIZE]){0}, (ledger), (event))

static int64_t delay_us(int64_t from_at, int64_t to_at)
{
	return from_at == NUMBER_NULL || to_at == NUMBER_NULL ? NUMBER_NULL : to_at - from_at;
}

static void print_summary(FILE *out, const struct ledger *ledger, const struct zone *zone)
{
	static const char *const meanings[LEDGER_STATE_COUNT] = {
		[LEDGER_LOST] = "sent while recording was on, and never seen",
		[LEDGER_LATE] = "not acknowledged within %s of being sent",
		[LEDGER_APPLIED_LATE] = "acknowledged in time, but not applied within %s of that",
		[LEDGER_UNEXPECTED] = "arrived, but not in the gateway's log",
		[LEDGER_NOT_COVERED] = "recording was off or incomplete at the time",
		[LEDGER_ON_TIME] = "acknowledged within %s of being sent",
	};

	for (int state = 0; state < LEDGER_STATE_COUNT; state++) {
		fprintf(out, "%8lld  %-13s ", (long long)ledger->counts[state],
			ledger_state_names[state]);
		fprintf(out, meanings[state], TEXT_DURATION(ledger->late_us));
		fputc('\n', out);
	}
	fputs("\nArrivals were stamped in the receiving host's kernel. Recording was on:\n", out);
	for (size_t i = 0; i < ledger->coverage_count && i < PERIODS_SHOWN; i++)
		fprintf(out, "  %s to %s  %s\n", TIME(ledger->coverage[i].from_at, zone),
			TIME(ledger->coverage[i].to_at, zone), TEXT_SAFE(ledger->coverage[i].host));
	if (ledger->coverage_count > PERIODS_SHOWN)
		fprintf(out, "  and in %zu more periods, which --json lists\n",
			ledger->coverage_count - PERIODS_SHOWN);
	if (!ledger->coverage_count)
		fputs("  never\n", out);
}

static void print_attempt(FILE *out, const struct ledger_attempt *attempt, int number,
			  const struct zone *zone)
{
	struct ledger_clock clock = ledger_clock_at(attempt->host, attempt->arrived_at);

	fprintf(out, "  attempt %-2d %s  from %s: %s\n", number, TIME(attempt->arrived_at, zone),
		TEXT_SAFE(*attempt->peer ? attempt->peer : "-"), attempt->result);
	fprintf(out, "%13son %s, ", "", TEXT_SAFE(attempt->host->name));
	if (clock.uncertainty_us == NUMBER_NULL)
		fputs("whose clock's uncertainty is unknown\n", out);
	else
		fprintf(out, "whose clock was right within %s (%s)\n",
			TEXT_DURATION(clock.uncertainty_us),
			clock.offset_us == NUMBER_NULL ? "by its own time daemon"
						       : "measured by NTP");
}

static void print_event(FILE *out, const struct ledger *ledger, const struct ledger_event *event,
			const struct zone *zone, const struct palette *palette)
{
	int number = 0;

	fprintf(out, "\n%s%s  %s%s\n  %s\n", palette->bold, ledger_state_names[event->state],
		TEXT_SAFE(event->id), palette->reset, TEXT_SAFE(DETAIL(ledger, event)));
	if (event->paid_at != NUMBER_NULL)
		fprintf(out, "  paid       %s\n", TIME(event->paid_at, zone));
	if (event->in_log) {
		fprintf(out, "  sent       %s  by the gateway's log", TIME(event->sent_at, zone));
		if (event->sends > 1)
			fprintf(out, ", first of %lld sends", (long long)event->sends);
		if (*event->log_status)
			fprintf(out, "; last status %s", TEXT_SAFE(event->log_status));
		fputc('\n', out);
	}
	for (const struct ledger_attempt *each = event->attempts; each; each = each->next)
		print_attempt(out, each, ++number, zone);
	if (event->applied_at != NUMBER_NULL)
		fprintf(out, "  applied    %s\n", TIME(event->applied_at, zone));
}

void evidence_print(FILE *out, const struct ledger *ledger, const struct zone *zone, bool all)
{
	const struct palette *palette = text_palette(out);

	print_summary(out, ledger, zone);
	for (const struct ledger_event *event = ledger->events; event; event = event->hh.next)
		if (all || event->state < LEDGER_NOT_COVERED)
			print_event(out, ledger, event, zone, palette);
}

/* `opening` is what comes before the key: a comma or a brace. */
static FILE *key(FILE *out, const char *opening, const char *name)
{
	fputs_unlocked(opening, out);
	putc_unlocked('"', out);
	fputs_unlocked(name, out);
	fputs_unlocked("\":", out);
	return out;
}

static void print_attempt_json(FILE *out, const struct ledger_attempt *attempt)
{
	struct ledger_clock clock = ledger_clock_at(attempt->host, attempt->arrived_at);

	json_print_text(key(out, "{", "host"), attempt->host->name);
	json_print_text(key(out, ",", "peer"), attempt->peer);
	json_print_time(key(out, ",", "arrived_at"), attempt->arrived_at);
	json_print_time(key(out, ",", "first_byte_at"), attempt->first_byte_at);
	json_print_time(key(out, ",", "replied_at"), attempt->replied_at);
	json_print_integer(key(out, ",", "status"), attempt->status);
	fputs(attempt->acked ? "true" : "false", key(out, ",", "acked"));
	json_print_text(key(out, ",", "result"), attempt->result);
	json_print_text(key(out, ",", "clock_state"), clock_state_names[clock.state]);
	json_print_ms(key(out, ",", "clock_offset_ms"), clock.offset_us);
	json_print_ms(key(out, ",", "clock_uncertainty_ms"), clock.uncertainty_us);
	fputc('}', out);
}

static void print_event_json(FILE *out, const struct ledger *ledger,
			     const struct ledger_event *event)
{
	json_print_text(key(out, "{", "event_id"), event->id);
	json_print_text(key(out, ",", "state"), ledger_state_names[event->state]);
	json_print_text(key(out, ",", "detail"), DETAIL(ledger, event));
	json_print_time(key(out, ",", "paid_at"), event->paid_at);
	json_print_time(key(out, ",", "sent_at"), event->sent_at);
	json_print_integer(key(out, ",", "sends"), event->sends);
	json_print_text(key(out, ",", "log_status"), event->log_status);
	json_print_time(key(out, ",", "acked_at"), event->acked_at);
	json_print_ms(key(out, ",", "delay_ms"), delay_us(event->sent_at, event->acked_at));
	json_print_time(key(out, ",", "applied_at"), event->applied_at);
	fputc('[', key(out, ",", "attempts"));
	for (const struct ledger_attempt *each = event->attempts; each; each = each->next) {
		print_attempt_json(out, each);
		fputs(each->next ? "," : "", out);
	}
	fputs("]}", out);
}

void evidence_print_json(FILE *out, const struct ledger *ledger)
{
	json_print_ms(key(out, "{", "late_ms"), ledger->late_us);
	key(out, ",", "counts");
	for (int state = 0; state < LEDGER_STATE_COUNT; state++)
		json_print_integer(key(out, state ? "," : "{", ledger_state_names[state]),
				   ledger->counts[state]);
	fputc('[', key(out, "},", "coverage"));
	for (size_t i = 0; i < ledger->coverage_count; i++) {
		json_print_text(key(out, i ? ",{" : "{", "host"), ledger->coverage[i].host);
		json_print_time(key(out, ",", "from_at"), ledger->coverage[i].from_at);
		json_print_time(key(out, ",", "to_at"), ledger->coverage[i].to_at);
		fputc('}', out);
	}
	fputc('[', key(out, "],", "events"));
	for (const struct ledger_event *event = ledger->events; event; event = event->hh.next) {
		print_event_json(out, ledger, event);
		fputs(event->hh.next ? "," : "", out);
	}
	fputs("]}\n", out);
}

static void print_time_cell(FILE *out, int64_t at, const struct zone *zone)
{
	fprintf(out, ",%s", at == NUMBER_NULL ? "" : TIME(at, zone));
}

static void print_number_cell(FILE *out, int64_t value, char *(*put)(char *, int64_t))
{
	char text[FIELD_FORMAT_SIZE] = ",";

	fwrite(text, 1, value == NUMBER_NULL ? 1 : put(text + 1, value) - text, out);
}

static void print_text_cell(FILE *out, const char *text)
{
	fputc(',', out);
	csv_print_text(out, text);
}

static void print_row(FILE *out, const struct ledger *ledger, const struct ledger_event *event,
		      const struct ledger_attempt *attempt, int number, const struct zone *zone)
{
	csv_print_text(out, event->id);
	print_text_cell(out, ledger_state_names[event->state]);
	print_time_cell(out, event->sent_at, zone);
	print_time_cell(out, event->acked_at, zone);
	print_number_cell(out, delay_us(event->sent_at, event->acked_at), number_put_decimal);
	print_time_cell(out, event->applied_at, zone);
	if (attempt) {
		print_number_cell(out, number, number_put_integer);
		print_text_cell(out, attempt->host->name);
		print_text_cell(out, attempt->peer);
		print_time_cell(out, attempt->arrived_at, zone);
		print_number_cell(out, attempt->status, number_put_integer);
		print_text_cell(out, attempt->result);
		print_number_cell(
			out, ledger_clock_at(attempt->host, attempt->arrived_at).uncertainty_us,
			number_put_decimal);
	} else {
		fputs(",,,,,,,", out);
	}
	print_text_cell(out, DETAIL(ledger, event));
	fputc('\n', out);
}

void evidence_print_csv(FILE *out, const struct ledger *ledger, const struct zone *zone)
{
	fputs("event_id,state,sent_at,acked_at,delay_ms,applied_at,"
	      "attempt,host,peer,arrived_at,status,result,clock_uncertainty_ms,detail\n",
	      out);
	for (const struct ledger_event *event = ledger->events; event; event = event->hh.next) {
		const struct ledger_attempt *attempt = event->attempts;
		int number = 0;

		do
			print_row(out, ledger, event, attempt, ++number, zone);
		while (attempt && (attempt = attempt->next));
	}
}
