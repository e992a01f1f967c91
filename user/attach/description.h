/* Says what a trace has attached to. */
#pragma once

#include "attach/attachment.h"
#include "discover/surveyed.h"

/* Sets `description` and `edge_is_proxy`. `tls` names the file through which TLS is read, or is "".
 */
void description_write(struct attachment *attachment, const struct survey *survey, const char *tls);
