#include "reach/sample.h"

#include "base/array.h"

const char *const reach_phase_names[] = {"dns", "tcp", "tls", "wait"};
ARRAY_COVERS(reach_phase_names, REACH_PHASE_COUNT);
