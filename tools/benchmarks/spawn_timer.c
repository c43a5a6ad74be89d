/* spawn_timer PRELOAD: starts /bin/true with and without the preload in turn, and prints the
 * median seconds of each. */
#define _GNU_SOURCE
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 501 };

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
    static double seconds[2][ROUNDS];
    for (int round = 0; count == 2 && round < 2 * ROUNDS; round++) {
        int with = round % 2, status;
        struct timespec start, end;
        pid_t child;
        with ? setenv("LD_PRELOAD", words[1], 1) : unsetenv("LD_PRELOAD");
        clock_gettime(CLOCK_MONOTONIC, &start);
        if (posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) ||
            waitpid(child, &status, 0) < 0 || status)
            return 1;
        clock_gettime(CLOCK_MONOTONIC, &end);
        seconds[with][round / 2] = end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9;
    }
    for (int with = 0; with < 2; with++) {
        qsort(seconds[with], ROUNDS, sizeof(double), ascending);
        printf("%.9f\n", seconds[with][ROUNDS / 2]);
    }
}
