/* A controller of joints "a" and "b" that does one exchange for each line of its input.
 * A line is a position for both joints, and perhaps a fault. The line "fork" has a child close the link. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "awp_link.h"

int main(int argc, char **argv) {
    awp_controller controller;
    if (argc != 3 || !awp_controller_open(&controller, argv[1], (const char *[]){"a", "b"}, 2, atoll(argv[2]))) return 1;
    for (char line[512], *rest; fgets(line, sizeof line, stdin); fflush(stdout)) {
        line[strcspn(line, "\n")] = 0;
        if (strcmp(line, "fork") == 0) {
            if (fork() == 0) {
                awp_controller_close(&controller);
                _exit(0);
            }
            puts(wait(NULL) > 0 ? "forked" : "failed");
            continue;
        }
        double position = strtod(line, &rest);
        if (awp_controller_exchange(&controller, (double[]){position, position}, (double[]){0, 0}, *rest ? rest + 1 : NULL))
            printf("follow %g%s\n", controller.command.position[1], controller.command.e_stopped ? " e-stopped" : "");
        else
            printf("hold: %s\n", controller.link.why);
    }
    awp_controller_close(&controller);
    return awp_controller_exchange(&controller, (double[]){0, 0}, (double[]){0, 0}, NULL); /* closed, so false */
}
