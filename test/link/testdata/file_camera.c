/* A camera whose every picture is what a file holds just then: file_camera LINK FILE */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <time.h>

#include "awp_link.h"

enum { NS_PER_S = 1000000000, RATE_HZ = 30 };

int main(int argc, char **argv) {
    awp_camera camera;
    if (argc != 3 || !awp_camera_open(&camera, argv[1], NS_PER_S)) return 1;
    for (;; nanosleep(&(struct timespec){.tv_nsec = NS_PER_S / RATE_HZ}, NULL)) {
        awp_buffer buffer;
        if (!awp_camera_borrow(&camera, &buffer, NS_PER_S)) continue;
        FILE *file = fopen(argv[2], "rb");
        if (!file) return 1;
        awp_camera_commit(&camera, fread(buffer.data, 1, buffer.room, file), awp_now_ns());
        fclose(file);
    }
}
