/* Links the PTX file that it is given, through the names that nvJitLink's header calls. */
#include <nvJitLink.h>
#include <stdio.h>

int main(int count, char **words) {
    static char cubin[1 << 16];
    const char *options[] = {"-arch=sm_80"};
    nvJitLinkHandle link;
    size_t size;
    if (count != 2 || nvJitLinkCreate(&link, 1, options) ||
        nvJitLinkAddFile(link, NVJITLINK_INPUT_PTX, words[1]) || nvJitLinkComplete(link) ||
        nvJitLinkGetLinkedCubinSize(link, &size) || nvJitLinkGetLinkedCubin(link, cubin))
        return 1;
    while (size--)
        printf("%02x", cubin[size] & 255);
    return nvJitLinkDestroy(&link);
}
