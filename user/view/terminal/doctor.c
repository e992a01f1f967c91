#include "view/terminal/doctor.h"

#include <string.h>
#include <sys/utsname.h>

#include "attach/requirements.h"
#include "base/text.h"
#include "base/utf8.h"
#include "record/json.h"
#include "record/names.h"

#define PIDS_SHOWN 4
#define WAITERS_SHOWN 10
#define PROBES_SHOWN 12 /* of one file */
#define LINE_WIDTH 100

static const char *const place_names[] = {"edge", "behind", "nearby"};
static const char *const quality_names[] = {"exact", "inferred", "missing"};
static const char *const stamp_names[STAMP_COUNT] = {
	"arrived_at",  "first_byte_at", "tls_at",     "edge_at",
	"received_at", "replied_at",	"handled_at", "visible_at",
};

static const char *waiter_state(const struct survey_waiter *waiter)
{
	return waiter->accepted ? "unread" : "not_accepted";
}

/* Writes the file's next probe as a SPEC, and moves `list` past it. False at the end. */
static bool next_probe(const struct checkup_file *file, const char **list, char *spec, size_t size)
{
	int length = (int)strcspn(*list, " ");

	snprintf(spec, size, "usdt:%s:%.*s", file->path, length, *list);
	*list += length + ((*list)[length] == ' ');
	return length;
}

static void print_heading(FILE *out, const char *heading)
{
	fprintf(out, "\n%s%s%s\n", text_palette(out)->bold, heading, text_palette(out)->reset);
}

static void print_host(FILE *out, const struct checkup *checkup)
{
	struct utsname host;

	uname(&host);
	fprintf(out, "Linux %s on %s:", host.release, host.machine);
	for (const struct requirement *check = requirements; check->name; check++)
		fprintf(out, " %s %s%c", check->name,
			checkup_has_finding(checkup, check->name) ? "FAILED" : "ok",
			check[1].name ? ',' : '\n');
}

static void print_listeners(FILE *out, const struct survey *survey)
{
	print_heading(out, "Listening");
	for (size_t i = 0; i < survey->listener_count; i++) {
		const struct survey_listener *listener = &survey->listeners[i];

		fprintf(out, "  %-28s %-7s accept queue %u of %u\n", TEXT_SAFE(listener->address),
			place_names[listener->is_edge ? PLACE_EDGE : PLACE_BEHIND],
			listener->queued, listener->backlog);
	}
}

static void print_server(FILE *out, const struct checkup_server *server)
{
	fprintf(out, "  %s %-6s %-7s pid", TEXT_COLUMN(server->name, 16), role_names[server->role],
		place_names[server->place]);
	for (size_t i = 0; i < server->pid_count && i < PIDS_SHOWN; i++)
		fprintf(out, " %d", server->pids[i]);
	if (server->pid_count > PIDS_SHOWN)
		fprintf(out, " and %zu more", server->pid_count - PIDS_SHOWN);
	fputc('\n', out);
	if (server->place != PLACE_EDGE)
		return;
	if (server->tls_file)
		fprintf(out, "    TLS is read through %s%s\n",
			server->tls_file->inspection.is_go ? "Go's crypto/tls in " : "",
			TEXT_SAFE(server->tls_file->path));
	else if (server->foreign_tls)
		fprintf(out, "    TLS by %s cannot be read\n", server->foreign_tls);
	else
		fputs("    no TLS library found: plain HTTP only\n", out);
}

static void print_stamps(FILE *out, const struct checkup *checkup)
{
	const struct palette *palette = text_palette(out);
	const char *colours[] = {palette->green, palette->yellow, palette->dim};

	print_heading(out, "Stamps");
	for (size_t i = 0; i < STAMP_COUNT; i++)
		fprintf(out, "  %-14s %s%-9s%s %s\n", stamp_names[i],
			colours[checkup->stamps[i].quality],
			quality_names[checkup->stamps[i].quality], palette->reset,
			checkup->stamps[i].why);
}

static void print_probes(FILE *out, const struct checkup *checkup)
{
	char spec[2 * CHECKUP_TEXT_SIZE];
	bool any = false;

	print_heading(out, "USDT probes, for --entry, --done and --visible");
	for (size_t i = 0; i < checkup->file_count; i++) {
		const char *list = checkup->files[i].inspection.usdt_probes;

		for (int shown = 0; shown < PROBES_SHOWN &&
				    next_probe(&checkup->files[i], &list, spec, sizeof(spec));
		     shown++) {
			fprintf(out, "  %s\n", TEXT_SAFE(spec));
			any = true;
		}
		if (*list)
			fputs("  and more in that file; --json lists them\n", out);
	}
	if (!any)
		fputs("  none; uprobe:FILE:SYMBOL names a function instead\n", out);
}

static void print_waiters(FILE *out, const struct checkup *checkup)
{
	const struct survey *survey = &checkup->survey;
	bool any = checkup->waiter_count;

	print_heading(out, "Waiting now");
	for (size_t i = 0; i < checkup->waiter_count && i < WAITERS_SHOWN; i++) {
		const struct survey_waiter *waiter = &checkup->waiters[i];

		fprintf(out, "  %7s  %s to %s, %s, %u bytes unread\n",
			TEXT_DURATION(waiter->age_us), waiter->peer,
			survey->listeners[waiter->listener].address,
			waiter->accepted ? "accepted" : "not accepted", waiter->unread_bytes);
	}
	if (checkup->waiter_count > WAITERS_SHOWN)
		fprintf(out, "  and %zu younger\n", checkup->waiter_count - WAITERS_SHOWN);
	for (size_t i = 0; i < survey->listener_count; i++) {
		if (survey->listeners[i].endpoint.port || !survey->listeners[i].queued)
			continue;
		fprintf(out, "  %u not accepted at %s; a unix socket keeps no ages\n",
			survey->listeners[i].queued, TEXT_SAFE(survey->listeners[i].address));
		any = true;
	}
	if (!any)
		fputs("  nothing\n", out);
}

/* Breaks a line only before a remedy or between clauses, so that each phrase can be searched for.
 */
static void print_finding(FILE *out, const struct checkup_finding *finding)
{
	const struct palette *palette = text_palette(out);
	char text[4 * CHECKUP_TEXT_SIZE];
	const char *rest = text_safe(text, sizeof(text), finding->text), *cut;

	fprintf(out, "%s%s%s ", finding->is_problem ? palette->red : palette->yellow,
		finding->is_problem ? "Problem:" : "Note:   ", palette->reset);
	while (strlen(rest) > LINE_WIDTH - strlen("Problem: ") && (cut = strstr(rest, "; "))) {
		fprintf(out, "%.*s;\n         ", (int)(cut - rest), rest);
		rest = cut + strlen("; ");
	}
	fprintf(out, "%s\n", rest);
}

void checkup_print_text(FILE *out, const struct checkup *checkup)
{
	print_host(out, checkup);
	if (checkup->survey.listener_count) {
		print_listeners(out, &checkup->survey);
		print_heading(out, "Processes");
		for (size_t i = 0; i < checkup->server_count; i++)
			print_server(out, &checkup->servers[i]);
		print_stamps(out, checkup);
		print_probes(out, checkup);
		print_waiters(out, checkup);
	}
	fputc('\n', out);
	for (size_t i = 0; i < checkup->finding_count; i++)
		print_finding(out, &checkup->findings[i]);
	if (!checkup_has_problem(checkup))
		fputs("No problem found.\n", out);
}

static const char *truth(bool value)
{
	return value ? "true" : "false";
}

/* Names and paths are any bytes that a process chose. */
static void json_text(FILE *out, const char *before, const char *text)
{
	char valid[3 * CHECKUP_TEXT_SIZE] = "";

	if (text)
		utf8_copy(valid, sizeof(valid), text, strlen(text));
	fputs(before, out);
	json_print_text(out, valid);
}

static void json_listeners(FILE *out, const struct survey *survey)
{
	fputs(",\"listeners\":[", out);
	for (size_t i = 0; i < survey->listener_count; i++) {
		const struct survey_listener *listener = &survey->listeners[i];

		json_text(out, i ? ",{\"address\":" : "{\"address\":", listener->address);
		json_text(out, ",\"place\":",
			  place_names[listener->is_edge ? PLACE_EDGE : PLACE_BEHIND]);
		fputs(",\"pid\":", out);
		json_print_integer(out, listener->pid ? listener->pid : NUMBER_NULL);
		fprintf(out, ",\"queued\":%u,\"backlog\":%u}", listener->queued, listener->backlog);
	}
	fputc(']', out);
}

static void json_servers(FILE *out, const struct checkup *checkup)
{
	fputs(",\"processes\":[", out);
	for (size_t i = 0; i < checkup->server_count; i++) {
		const struct checkup_server *server = &checkup->servers[i];

		json_text(out, i ? ",{\"name\":" : "{\"name\":", server->name);
		json_text(out, ",\"role\":", role_names[server->role]);
		json_text(out, ",\"place\":", place_names[server->place]);
		fputs(",\"pids\":[", out);
		for (size_t p = 0; p < server->pid_count; p++)
			fprintf(out, "%s%d", p ? "," : "", server->pids[p]);
		json_text(out, "],\"tls_file\":", server->tls_file ? server->tls_file->path : NULL);
		json_text(out, ",\"tls_unreadable\":", server->foreign_tls);
		fprintf(out, ",\"io_uring\":%s}", truth(server->uses_io_uring));
	}
	fputc(']', out);
}

static void json_probes(FILE *out, const struct checkup *checkup)
{
	char spec[2 * CHECKUP_TEXT_SIZE];
	const char *comma = "";

	fputs(",\"usdt\":[", out);
	for (size_t i = 0; i < checkup->file_count; i++) {
		const char *list = checkup->files[i].inspection.usdt_probes;

		for (; next_probe(&checkup->files[i], &list, spec, sizeof(spec)); comma = ",")
			json_text(out, comma, spec);
	}
	fputc(']', out);
}

static void json_waiters(FILE *out, const struct checkup *checkup)
{
	fputs(",\"waiting\":[", out);
	for (size_t i = 0; i < checkup->waiter_count; i++) {
		const struct survey_waiter *waiter = &checkup->waiters[i];

		json_text(out, i ? ",{\"listener\":" : "{\"listener\":",
			  checkup->survey.listeners[waiter->listener].address);
		json_text(out, ",\"peer\":", waiter->peer);
		json_text(out, ",\"state\":", waiter_state(waiter));
		fputs(",\"age_ms\":", out);
		json_print_ms(out, waiter->age_us);
		fprintf(out, ",\"unread_bytes\":%u}", waiter->unread_bytes);
	}
	fputc(']', out);
}

static void json_findings(FILE *out, const struct checkup *checkup, bool problems)
{
	const char *start = "{\"code\":";

	fprintf(out, ",\"%s\":[", problems ? "problems" : "notes");
	for (size_t i = 0; i < checkup->finding_count; i++) {
		if (checkup->findings[i].is_problem != problems)
			continue;
		json_text(out, start, checkup->findings[i].code);
		json_text(out, ",\"text\":", checkup->findings[i].text);
		fputc('}', out);
		start = ",{\"code\":";
	}
	fputc(']', out);
}

void checkup_print_json(FILE *out, const struct checkup *checkup)
{
	struct utsname host;

	uname(&host);
	fprintf(out, "{\"v\":%d,\"ok\":%s", RECORD_VERSION, truth(!checkup_has_problem(checkup)));
	json_text(out, ",\"kernel\":", host.release);
	fputs(",\"checks\":{", out);
	for (const struct requirement *check = requirements; check->name; check++)
		fprintf(out, "\"%s\":%s,", check->name,
			truth(!checkup_has_finding(checkup, check->name)));
	/* A released field: that no uretprobe can harm the receiver. hooklag places none. */
	fputs("\"uretprobes\":true}", out);
	json_listeners(out, &checkup->survey);
	json_servers(out, checkup);
	fputs(",\"stamps\":{", out);
	for (size_t i = 0; i < STAMP_COUNT; i++) {
		fprintf(out, "%s\"%s\":{\"quality\":\"%s\"", i ? "," : "", stamp_names[i],
			quality_names[checkup->stamps[i].quality]);
		json_text(out, ",\"why\":", checkup->stamps[i].why);
		fputc('}', out);
	}
	fputc('}', out);
	json_probes(out, checkup);
	json_waiters(out, checkup);
	json_findings(out, checkup, true);
	json_findings(out, checkup, false);
	fputs("}\n", out);
}
