#include "discover/container.h"

#include <stdio.h>
#include <string.h>

#define ID_DIGITS 64

bool container_of(pid_t pid, struct container *container)
{
	char path[32], word[ID_DIGITS + 2];

	*container = (struct container){0};
	snprintf(path, sizeof(path), "/proc/%d/cgroup", pid);

	FILE *file = fopen(path, "re");

	while (file && fscanf(file, "%*[^0-9a-f]") != EOF &&
	       fscanf(file, "%65[0-9a-f]", word) == 1) {
		if (strlen(word) != ID_DIGITS)
			continue;
		snprintf(container->id, sizeof(container->id), "%s", word);
		snprintf(container->name, sizeof(container->name), "%.12s", word);
	}
	if (file)
		fclose(file);
	return *container->id;
}
