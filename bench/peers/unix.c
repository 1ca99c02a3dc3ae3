/* A Unix stream socket to each reader. It copies the whole frame in and out. */
#define _GNU_SOURCE
#include "peer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const peer_setup *setup;
static int *sockets;
static size_t socket_count;
static char *frame;

void peer_open(const peer_setup *given) {
    setup = given;
    socket_count = setup->index == 0 ? setup->readers : 1;
    sockets = calloc(socket_count, sizeof *sockets);
    frame = calloc(1, setup->bytes);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", setup->directory);
    int own = socket(AF_UNIX, SOCK_STREAM, 0);
    if (setup->index == 0) {
        peer_require(bind(own, (struct sockaddr *)&address, sizeof address) == 0 && listen(own, 64) == 0, "listen");
        for (size_t i = 0; i < socket_count; i++) sockets[i] = accept(own, NULL, NULL);
    } else {
        while (connect(own, (struct sockaddr *)&address, sizeof address) != 0) usleep(1000);
        sockets[0] = own;
    }
    int room = 16 << 20; /* for a whole frame; without privileges, as much as net.core.wmem_max allows */
    for (size_t i = 0; i < socket_count; i++)
        if (setsockopt(sockets[i], SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof room) != 0)
            setsockopt(sockets[i], SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
}

void peer_send(uint64_t number) {
    memcpy(frame, &number, sizeof number);
    for (size_t i = 0; i < socket_count; i++)
        peer_require(send(sockets[i], frame, setup->bytes, 0) == (ssize_t)setup->bytes, "send");
}

uint64_t peer_receive(int64_t *arrived_ns) {
    (void)arrived_ns;
    for (size_t have = 0; have < setup->bytes;) {
        ssize_t got = recv(sockets[0], frame + have, setup->bytes - have, setup->spins ? MSG_DONTWAIT : MSG_WAITALL);
        peer_require(got > 0 || (got < 0 && errno == EAGAIN), "receive");
        if (got > 0) have += (size_t)got;
    }
    uint64_t number;
    memcpy(&number, frame, sizeof number);
    return number;
}
