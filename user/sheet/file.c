#include "sheet/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/gb18030.h"
#include "base/memory.h"
#include "sheet/archive.h"
#include "sheet/json.h"
#include "sheet/workbook.h"

#define FENCE "```"
#define ZIP_MAGIC "PK\3\4"
#define GZIP_MAGIC "\x1f\x8b"
/* Office's older container, which also wraps an .xlsx that has a password. */
#define COMPOUND_MAGIC "\xd0\xcf\x11\xe0"

static bool starts_with(const struct sheet_bytes *bytes, const char *magic)
{
	return !strncmp(bytes->start, magic, strlen(magic));
}

static bool is_text(const struct sheet_bytes *bytes)
{
	return !memchr(bytes->start, 0, bytes->length);
}

static bool refuse_binary(const struct sheet_file *file, const struct sheet_bytes *bytes)
{
	if (starts_with(bytes, COMPOUND_MAGIC))
		file->complain("%s is an .xls workbook, or has a password; save it as .xlsx with "
			       "none, or as CSV UTF-8",
			       file->path);
	else
		file->complain(
			"%s has a NUL byte, so it is not UTF-8 text (is it UTF-16?); save it as CSV UTF-8",
			file->path);
	return false;
}

static bool load_stream(const struct sheet_file *file, FILE *stream, struct sheet_bytes *bytes)
{
	struct stat facts;
	bool is_large = !fstat(fileno(stream), &facts) && (size_t)facts.st_size > SHEET_BYTES_MAX;
	char piece[1 << 16];

	for (size_t size; !is_large && (size = fread(piece, 1, sizeof(piece), stream));) {
		sheet_bytes_add(bytes, piece, size);
		is_large = bytes->length > SHEET_BYTES_MAX;
		if (memchr(piece, 0, size) && !starts_with(bytes, ZIP_MAGIC) &&
		    !starts_with(bytes, GZIP_MAGIC))
			return refuse_binary(file, bytes);
	}
	if (is_large)
		file->complain("%s is over 1 GiB; export a shorter period", file->path);
	return !is_large;
}

static bool load(const struct sheet_file *file, struct sheet_bytes *bytes)
{
	FILE *stream = strcmp(file->path, "-") != 0 ? fopen(file->path, "re") : stdin;
	bool good = stream && load_stream(file, stream, bytes);

	if (!stream || ferror(stream)) {
		if (errno == ENOMEM)
			memory_exhausted();
		file->complain("cannot read %s: %s; check the path", file->path, strerror(errno));
		good = false;
	}
	if (stream && stream != stdin)
		fclose(stream);
	return good;
}

/* Takes the bytes over. `member` is NULL unless they are from a zip. */
static bool add_delimited(struct sheet_file *file, const char *member, struct sheet_bytes *bytes)
{
	struct sheet_table *table = sheet_add_table(file, member ? "file" : NULL, member, "line");

	if (!table)
		return false;
	table->text = bytes->start;
	table->length = bytes->length;
	*bytes = (struct sheet_bytes){0};
	return true;
}

static bool add_piece(void *bytes, const char *piece, size_t length)
{
	sheet_bytes_add(bytes, piece, length);
	return true;
}

/* Alipay zips a bill with its summary, and PayPal zips a long report in several parts. */
static bool read_members(struct sheet_file *file, struct sheet_zip *zip)
{
	bool good = true;

	for (size_t i = 0; good && sheet_zip_name(zip, i); i++) {
		const char *name = sheet_zip_name(zip, i);
		struct sheet_bytes bytes = {0};

		good = sheet_zip_read(zip, i, add_piece, &bytes);
		if (good && bytes.length && is_text(&bytes) && !sheet_is_json(bytes.start))
			good = add_delimited(file, name, &bytes);
		free(bytes.start);
	}
	if (good && !file->table_count)
		file->complain("%s holds no CSV; unpack it, and give the file inside", file->path);
	return good && file->table_count;
}

static bool read_zip(struct sheet_file *file, const struct sheet_bytes *bytes)
{
	struct sheet_zip *zip = sheet_zip_open(file, bytes);
	bool good = false;

	if (!zip)
		return false;
	if (sheet_is_workbook(zip))
		good = sheet_read_workbook(file, zip);
	else if (sheet_zip_find(zip, "META-INF/manifest.xml") >= 0)
		file->complain("%s is an OpenDocument file; save it as .xlsx or CSV UTF-8",
			       file->path);
	else
		good = read_members(file, zip);
	sheet_zip_close(zip);
	return good;
}

/* Text that was copied from a ticket or a chat stands between two lines of backticks. */
static void erase_fence(struct sheet_bytes *bytes)
{
	if (!starts_with(bytes, FENCE))
		return;
	memset(bytes->start, ' ', strcspn(bytes->start, "\r\n"));

	char *last = strstr(bytes->start, "\n" FENCE);

	if (last)
		memset(last + 1, ' ', strlen(FENCE));
}

static bool read_tables(struct sheet_file *file, struct sheet_bytes *bytes,
			const char *const *paths)
{
	if (starts_with(bytes, GZIP_MAGIC) && !sheet_gunzip(file, bytes))
		return false;
	if (starts_with(bytes, ZIP_MAGIC))
		return read_zip(file, bytes);
	if (!is_text(bytes))
		return refuse_binary(file, bytes);
	erase_fence(bytes);
	if (sheet_is_json(bytes->start))
		return sheet_read_json(file, bytes, paths);
	return add_delimited(file, NULL, bytes);
}

static struct sheet_file *new_file(const char *path, complaint *complain)
{
	struct sheet_file *file = memory_checked(calloc(1, sizeof(*file)));

	file->path = path;
	file->complain = complain;
	return file;
}

struct sheet_file *sheet_open(const char *path, const char *const *paths, complaint *complain)
{
	struct sheet_file *file = new_file(path, complain);
	struct sheet_bytes bytes = {0};

	sheet_bytes_add(&bytes, "", 0);

	bool good = load(file, &bytes) && read_tables(file, &bytes, paths);

	free(bytes.start);
	if (good)
		return file;
	sheet_close(file);
	return NULL;
}

void sheet_close(struct sheet_file *file)
{
	if (!file)
		return;
	for (size_t i = 0; i < file->table_count; i++)
		sheet_clear_table(&file->tables[i]);
	free(file->texts.start);
	free(file);
}

static void decode_table(const struct sheet_table *from, struct sheet_table *to)
{
	char *out = to->text = memory_checked(malloc(2 * from->length + 1));
	size_t taken = gb18030_to_utf8(from->text, from->length, &out);

	if (taken < from->length) {
		to->bad_line = 1;
		for (size_t at = 0; at < taken; at++)
			to->bad_line += from->text[at] == '\n';
	}
	*out = '\0';
	to->length = out - to->text;
}

struct sheet_file *sheet_decode_gb18030(const struct sheet_file *file)
{
	struct sheet_file *decoded = new_file(file->path, file->complain);

	for (size_t i = 0; i < file->table_count; i++) {
		const struct sheet_table *from = &file->tables[i];

		if (!from->text)
			continue;

		struct sheet_table *to = &decoded->tables[decoded->table_count++];

		*to = (struct sheet_table){.name = memory_checked(strdup(from->name)),
					   .unit = from->unit,
					   .file = decoded};
		decode_table(from, to);
	}
	return decoded;
}
