/* How code below the commands tells the user of a failure or a warning. */
#pragma once

/* Gets one line with the cause and the remedy. */
typedef __attribute__((format(printf, 1, 2))) void complaint(const char *format, ...);
