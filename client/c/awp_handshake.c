/* The agent's end of the handshake in docs/bindings/shm.md. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "awp_policy_private.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { OBSERVATION = 1, COMMAND, READY, FAILURE };
enum { TOPIC, PORT, DOORBELL, FILES };
enum { WANTS_RECEIPT = 1, MAX_MESSAGE_BYTES = 1024, PATIENCE_S = 15 };

typedef struct message {
    uint16_t type, channel_id;
    uint32_t code;
    int64_t origin_ns;
    uint64_t seq_offset, first_seq;
    char text[MAX_MESSAGE_BYTES - 32 + 1];
} message;

static void *map(int file, int protection, size_t *bytes) {
    struct stat status;
    if (fstat(file, &status) != 0) return NULL;
    *bytes = (size_t)status.st_size;
    void *memory = mmap(NULL, *bytes, protection, MAP_SHARED | MAP_POPULATE, file, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Takes the doorbell from files. */
static bool map_offer(awp_offer *offer, const message *m, int files[FILES], bool writes_topic) {
    size_t port_bytes;
    strcpy(offer->name, m->text);
    offer->peer.doorbell = files[DOORBELL];
    files[DOORBELL] = -1;
    offer->topic = map(files[TOPIC], writes_topic ? PROT_READ | PROT_WRITE : PROT_READ, &offer->topic_bytes);
    offer->peer.port = map(files[PORT], m->type == OBSERVATION ? PROT_READ | PROT_WRITE : PROT_READ, &port_bytes);
    return offer->topic && offer->peer.port;
}

void awp_drop_offer(awp_offer *offer) {
    if (offer->topic) munmap(offer->topic, offer->topic_bytes);
    if (offer->peer.port) munmap(offer->peer.port, sizeof(awp_port));
    close(offer->peer.doorbell);
    free(offer);
}

static awp_outcome enlist(awp_offer **list, awp_offer *offer, bool mapped, awp_result opened) {
    if (!mapped || opened != AWP_OK) {
        awp_explain(AWP_FAILED, "channel %s: %s", offer->name, mapped ? awp_describe(opened) : strerror(errno));
        awp_drop_offer(offer);
        return AWP_FAILED;
    }
    offer->next = *list;
    *list = offer;
    return AWP_DONE;
}

static awp_outcome add_outlet(awp_session *session, const message *m, int files[FILES]) {
    awp_outlet *outlet = calloc(1, sizeof *outlet);
    if (!outlet) return awp_explain(AWP_FAILED, "out of memory");
    awp_offer *offer = &outlet->offer;
    bool mapped = map_offer(offer, m, files, true);
    return enlist(&session->outlets, offer, mapped,
                  mapped ? awp_writer_open(&outlet->writer, offer->topic, offer->topic_bytes, &offer->peer, 1) : AWP_OK);
}

static awp_outcome add_channel(awp_session *session, const message *m, int files[FILES]) {
    awp_layout layout;
    if (pread(files[TOPIC], &layout, sizeof layout, 0) != sizeof layout)
        return awp_explain(AWP_FAILED, "channel %s came without its topic", m->text);
    awp_channel *channel = calloc(1, sizeof *channel + (layout.kind == AWP_POOL ? 0 : layout.max_payload_bytes));
    if (!channel) return awp_explain(AWP_FAILED, "out of memory");
    awp_offer *offer = &channel->offer;
    bool mapped = map_offer(offer, m, files, layout.kind == AWP_RING);
    awp_result opened = mapped ? awp_reader_open(&channel->reader, offer->topic, offer->topic_bytes, offer->peer.port) : AWP_OK;
    channel->session = session;
    channel->buffer = channel + 1;
    channel->held.pin = -1;
    channel->reader.origin_ns = m->origin_ns;
    channel->reader.seq_offset = m->seq_offset;
    channel->reader.first_seq = m->first_seq;
    return enlist(&session->channels, offer, mapped, opened);
}

static awp_outcome take_message(awp_session *session, message *m) {
    int files[FILES] = {-1, -1, -1};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof files)];
    struct iovec bytes = {memset(m, 0, sizeof *m), MAX_MESSAGE_BYTES};
    struct msghdr header = {.msg_iov = &bytes, .msg_iovlen = 1, .msg_control = control, .msg_controllen = CMSG_LEN(sizeof files)};
    ssize_t got;
    do got = recvmsg(session->frames, &header, MSG_CMSG_CLOEXEC);
    while (got < 0 && errno == EINTR);
    if (got <= 0) return awp_explain(AWP_FAILED, "the world's shm socket: %s", strerror(got ? errno : EPIPE));
    struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    if (rights) memcpy(files, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));

    awp_outcome outcome = AWP_DONE;
    if (m->type == FAILURE) outcome = awp_explain(AWP_FAILED, "the world reports: %s", m->text);
    if (m->type == OBSERVATION || m->type == COMMAND) {
        outcome = (m->type == COMMAND ? add_outlet : add_channel)(session, m, files);
        if (m->code == WANTS_RECEIPT) (void)send(session->frames, "AWPM", 4, MSG_NOSIGNAL); /* a failure shows in the next read */
    }
    for (int i = 0; i < FILES; i++)
        if (files[i] >= 0) close(files[i]);
    return outcome;
}

/* The name in /proc fits an address, however long the path. */
static bool dial(int socket, const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0) return false;
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
    bool connected = connect(socket, (struct sockaddr *)&address, sizeof address) == 0;
    close(file);
    return connected;
}

awp_outcome awp_attach(awp_session *session, const char *path, const char *token) {
    struct timeval patience = {.tv_sec = PATIENCE_S};
    struct iovec hello[] = {{"AWPS\1\0\0\0", 8}, {(void *)token, strlen(token)}};
    session->frames = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (session->frames < 0 || setsockopt(session->frames, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        !dial(session->frames, path) || sendmsg(session->frames, &(struct msghdr){.msg_iov = hello, .msg_iovlen = 2}, MSG_NOSIGNAL) < 0)
        return awp_explain(AWP_FAILED, "a C policy needs the world's machine, and access to %s: %s", path, strerror(errno));
    message m;
    do
        if (take_message(session, &m) != AWP_DONE) return AWP_FAILED;
    while (m.type != READY);
    session->origin_ns = m.origin_ns;
    return AWP_DONE;
}

awp_offer *awp_find_offer(awp_offer *list, const char *name) {
    while (list && strcmp(list->name, name) != 0) list = list->next;
    return list;
}

awp_channel *awp_await_channel(awp_session *session, const char *name) {
    for (message m; !awp_find_offer(session->channels, name);)
        if (take_message(session, &m) != AWP_DONE) return NULL;
    return (awp_channel *)awp_find_offer(session->channels, name);
}

awp_outcome awp_check_peers(awp_session *session, int64_t now_ns) {
    if (now_ns - __atomic_load_n(&session->checked_ns, __ATOMIC_RELAXED) < AWP_SLICE_NS) return AWP_DONE;
    struct pollfd sockets[] = {{.fd = session->frames}, {.fd = session->calls}};
    if (poll(sockets, 2, 0) > 0)
        return awp_explain(AWP_FAILED, "the session has ended: %s is gone", sockets[1].revents ? "`awp-edge c-session`" : "the world");
    __atomic_store_n(&session->checked_ns, now_ns, __ATOMIC_RELAXED);
    return AWP_DONE;
}
