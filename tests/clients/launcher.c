/* Runs its arguments as a child, and ends as the child does. */
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
    int status;
    if (count > 1 && !fork()) {
        execvp(words[1], words + 1);
        _exit(127);
    }
    return wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 126;
}
