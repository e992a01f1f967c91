/* `doctor`'s output for scripts: one JSON object. docs/doctor.md lists its fields. */
#pragma once

#include <stdio.h>

#include "doctor/doctor.h"

void doctor_print_json(FILE *out, const struct doctor *doctor);
