/* Finds namesakes: different headers that NVRTC takes for one file under stand-ins.
 *
 * NVRTC compares paths as text, after taking out each "..". So "include1/../a.h" is
 * "include2/../a.h" to it, and "include1/../src/a.h" is "src/a.h". It then skips the second, if the
 * first has an include guard. */
#pragma once

#include "native/util/bytes.h"

/* Whether a compile's dependencies hold two such files. */
bool nvrtc_confuses_headers(gc_span dependencies);
