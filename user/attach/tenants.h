/* The namer's work: it keeps the tenants that are alive, and sends the collector news of them. */
#pragma once

#include "discover/target.h"

/*
 * Runs until the collector closes its end of `news_fd`. The first two descriptors are the maps of
 * bpf/tenant.bpf.c. The first notice must be of the calling process.
 */
void tenants_serve(const struct target *target, int notices_fd, int told_fd, int news_fd);
