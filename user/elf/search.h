/* The state of one search of an image for sites, and the steps that every search shares. */
#pragma once

#include <stdio.h>

#include "elf/image.h"
#include "elf/library.h"
#include "elf/placement.h"
#include "elf/probe_spec.h"
#include "elf/sites.h"

#define SEARCH_WARN(search, ...)                                                                   \
	snprintf((search)->sites->warning, sizeof((search)->sites->warning), __VA_ARGS__)

struct search {
	const struct image *image;
	const struct placer *placer;
	bool is_go;
	struct sites *sites;
	const char *problem; /* why a probe that was found cannot be used, or NULL */
	/* The library being searched for, and the code of those functions that the file has. */
	const struct library *library;
	uint8_t library_index;
	struct code code[LIBRARY_FUNCTIONS_MAX];
};

/* Empties `sites`, and lists the file's USDT probes in it. */
struct search search_start(const struct image *image, struct sites *sites);

/* Below, `function` is an index in the library's functions. */

/* Decodes the function. False if the file lacks it. */
bool search_place(const struct search *search, int function, struct placement *placement);

/* Adds the function's entry, and its exits if it has an exit program; or else warns. */
void search_add_function(struct search *search, int function);

struct site search_site_at(const struct search *search, int function, enum site_kind kind,
			   const struct code *code, struct spot spot);
void search_add_site(struct search *search, struct site site);
void search_add_exits(struct search *search, int function, const struct code *code,
		      const struct placement *placement);

/* Adds a site for each note of the USDT probe that `spec` names. */
void search_add_usdt(struct search *search, int function, const struct probe_spec *spec);

/* Adds a word to a list with spaces between, unless it is there already or does not fit. */
void search_list_word(char *list, size_t size, const char *word);
