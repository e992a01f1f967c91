/* `doctor`'s output for people. */
#pragma once

#include <stdio.h>

#include "doctor/doctor.h"

void doctor_print_text(FILE *out, const struct doctor *doctor);
