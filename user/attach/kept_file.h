/* Opens a probed file, which stays open for as long as it has probes. */
#pragma once

/* Opens the file anew, if possible without keeping its mount busy. A descriptor, or -errno. */
int kept_file_open(int fd);
