/* Keeps paths out of a key by compiling a private handle under stand-ins; see paths/roots.h.
 *
 * By default there are two. The working directory gets one if only a relative path could bring it
 * into the output. A random temp folder in the program's name, as CuPy's have, becomes a folder
 * that is empty: each path that the compiler tried there must be missing under the app's folder
 * too.
 *
 * Under `relocate`, the working directory, the name's folder and each include folder get one.
 *
 * A compile in which any stand-in made two headers look alike is done again with none. */
#pragma once

#include "compile.h"

/* Answers the call by the job `n`, which is then finished and freed. */
void nvrtc_compile(nvrtc_job *n, hook_call *call, const nvrtc_effects *effects);
