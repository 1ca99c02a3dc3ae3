/* An outside camera for a [[camera]] with driver = "link". Each picture is one shade of grey.
 *
 *   cc -O2 -Iclient/c -o camera examples/controller/camera.c client/c/awp_*.c
 *   ./camera [LINK]
 */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "awp_link.h"

enum { NS_PER_S = 1000000000, RATE_HZ = 30 };

int main(int argc, char **argv) {
    awp_camera camera;
    if (!awp_camera_open(&camera, argc > 1 ? argv[1] : "/awp-edge.camera", NS_PER_S)) {
        fprintf(stderr, "%s\n", camera.link.why);
        return 1;
    }
    for (unsigned char shade = 1;; shade++) {
        awp_buffer buffer;
        while (!awp_camera_borrow(&camera, &buffer, NS_PER_S)) fprintf(stderr, "%s\n", camera.link.why);
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_S / RATE_HZ}, NULL); /* the exposure */
        memset(buffer.data, shade, buffer.room);
        awp_camera_commit(&camera, buffer.room, awp_now_ns());
    }
}
