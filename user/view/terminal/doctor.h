/* `doctor`'s findings, for people and for scripts. docs/doctor.md lists the JSON fields. */
#pragma once

#include <stdio.h>

#include "doctor/doctor.h"

void checkup_print_text(FILE *out, const struct checkup *checkup);
void checkup_print_json(FILE *out, const struct checkup *checkup);
