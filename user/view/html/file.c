#include "view/html/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "view/html/page.h"

static bool holds_records(const char *path)
{
	char start[8] = "";
	struct stat status;
	FILE *file = !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

	if (!file)
		return false;

	bool found = fgets(start, sizeof(start), file) &&
		     (strchr(start, '{') || !strcmp(start, "SQLite "));

	fclose(file);
	return found;
}

bool html_file_check(const char *path, complaint *complain)
{
	if (!holds_records(path))
		return true;
	complain("--html would overwrite the records in %s; name the page to write, as in "
		 "--html report.html",
		 path);
	return false;
}

static bool print(FILE *out, const struct overview *overview, const struct zone *zone)
{
	html_print_page(&(struct html_page){out, zone, overview});
	return !ferror(out);
}

bool html_file_write(const char *path, const struct overview *overview, const struct zone *zone,
		     complaint *complain)
{
	if (!strcmp(path, "-"))
		return print(stdout, overview, zone);

	/* The page shows event ids, so it is as private as the database. */
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	bool good = file && print(file, overview, zone);

	if (file && !fclose(file) && good)
		return true;
	complain("cannot write %s: %s; give --html another path", path, strerror(errno));
	return false;
}
