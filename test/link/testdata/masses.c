/* A controller of version 2 at 1 kHz, whose joints are small masses. It takes the link, the sum of its kinds and the
 * joints' names, and prints each change of its reason to hold, or of its last joint's command. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "awp_link.h"

static const double PERIOD_S = 0.001, INERTIA = 0.02;

static void follow(const awp_joint_command *c, double *position, double *velocity, double *effort) {
    *effort = c->stiffness * (c->position - *position) + c->damping * (c->velocity - *velocity) + c->effort;
    *velocity = c->kind == AWP_IMPEDANCE ? *velocity + *effort / INERTIA * PERIOD_S : c->velocity;
    *position = c->kind == AWP_POSITION ? c->position : *position + *velocity * PERIOD_S;
}

int main(int argc, char **argv) {
    double position[AWP_MAX_JOINTS2] = {0}, velocity[AWP_MAX_JOINTS2] = {0}, effort[AWP_MAX_JOINTS2] = {0};
    size_t joints = (size_t)argc - 3;
    awp_controller2 controller;
    if (!awp_controller2_open(&controller, argv[1], (const char **)argv + 3, joints, (unsigned)atoi(argv[2]), INT64_C(60000000000)))
        return puts(controller.link.why), 1;
    for (char told[256] = "", news[256];; nanosleep(&(struct timespec){0, 1000000}, NULL)) {
        const awp_joint_command *last = &controller.command.joint[joints - 1];
        if (awp_controller2_exchange(&controller, position, velocity, effort, NULL, 500000)) {
            for (size_t i = 0; i < joints; i++) follow(&controller.command.joint[i], &position[i], &velocity[i], &effort[i]);
            snprintf(news, sizeof news, "kind %d, stiffness %g, in command %u", (int)last->kind, last->stiffness,
                     controller.command.in_command);
        } else {
            memset(velocity, 0, sizeof velocity);
            snprintf(news, sizeof news, "%s", controller.link.why);
        }
        if (strcmp(told, news) != 0) puts(strcpy(told, news)), fflush(stdout);
    }
}
