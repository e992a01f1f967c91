/* Shows the BPF programs the apps that are running, or stopped, as the trace begins. */
#pragma once

#include "discover/surveyed.h"

/* `program_fd` is that of app_shown. An app that is missed is learnt at its next accept. */
void apps_show(int program_fd, const struct survey *survey);
