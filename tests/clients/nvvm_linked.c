/* Compiles the NVVM IR that it is given, through references that carry no version. */
#include <nvvm.h>
#include <stdio.h>
#include <string.h>

int main(int count, char **words) {
    static char ptx[1 << 16];
    const char *options[] = {"-arch=compute_80"};
    nvvmProgram program;
    if (count != 2 || nvvmCreateProgram(&program) ||
        nvvmAddModuleToProgram(program, words[1], strlen(words[1]), NULL) ||
        nvvmCompileProgram(program, 1, options) || nvvmGetCompiledResult(program, ptx))
        return 1;
    puts(ptx);
    return nvvmDestroyProgram(&program);
}
