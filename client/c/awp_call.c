/* Calls to the child that holds the session. cmd/awp-edge/internal/csession is the other end, and defines them. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "awp_policy_private.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static _Thread_local char why[1024];

const char *awp_why(void) { return why; }

awp_outcome awp_explain(awp_outcome outcome, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(why, sizeof why, format, values);
    va_end(values);
    return outcome;
}

static bool send_all(int socket, const char *bytes, size_t count) {
    while (count > 0) {
        ssize_t sent = send(socket, bytes, count, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) return false;
        if (sent > 0) bytes += sent, count -= (size_t)sent;
    }
    return true;
}

static ssize_t receive(int socket, void *into, size_t room) {
    ssize_t got;
    do got = recv(socket, into, room, 0);
    while (got < 0 && errno == EINTR);
    return got;
}

/* Returns the socket on which the answer will come, or -1. A forked process must not stop its parent's robot. */
static int ask(awp_session *session, const char *name, const char *const *args, size_t count, int file) {
    int ends[2];
    if (getpid() != session->owner) return errno = EPERM, -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return -1;
    int files[2] = {ends[1], file};
    size_t file_bytes = file < 0 ? sizeof(int) : sizeof files;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof files)] = {0};
    struct iovec text = {(void *)name, strlen(name)};
    struct msghdr message = {.msg_iov = &text, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(file_bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), files, file_bytes);
    bool sent;
    do sent = sendmsg(session->calls, &message, MSG_NOSIGNAL) >= 0;
    while (!sent && errno == EINTR);
    close(ends[1]);
    for (size_t i = 0; sent && i < count; i++) {
        const char *arg = args[i] ? args[i] : "";
        sent = send_all(ends[0], arg, strlen(arg) + 1);
    }
    if (sent && shutdown(ends[0], SHUT_WR) == 0) return ends[0];
    close(ends[0]);
    return -1;
}

awp_outcome awp_call_bare(awp_session *session, const char *name) {
    int error = errno, answer = ask(session, name, NULL, 0, -1);
    unsigned char outcome = AWP_FAILED;
    if (answer >= 0) {
        receive(answer, &outcome, 1);
        close(answer);
    }
    errno = error;
    return (awp_outcome)outcome;
}

/* Reads to the end, and adds two zero bytes. */
static char *receive_texts(int socket) {
    enum { STEP = 4096 };
    char *texts = NULL;
    for (size_t length = 0;;) {
        char *grown = realloc(texts, length + STEP);
        ssize_t got = grown ? receive(socket, (texts = grown) + length, STEP) : -1;
        if (got < 0) return free(texts), NULL;
        if (got == 0) return texts[length] = texts[length + 1] = 0, texts;
        length += (size_t)got;
    }
}

awp_outcome awp_call(awp_session *session, const char *name, const char *const *args, size_t count, int file, char **results) {
    int answer = ask(session, name, args, count, file);
    unsigned char outcome = AWP_FAILED;
    if (answer >= 0) errno = EPIPE;
    char *texts = answer >= 0 && receive(answer, &outcome, 1) == 1 ? receive_texts(answer) : NULL;
    if (!texts) awp_explain(outcome = AWP_FAILED, "`awp-edge c-session` did not answer: %s", strerror(errno));
    else if (outcome != AWP_DONE) awp_explain(AWP_FAILED, "%s", texts);
    if (answer >= 0) close(answer);
    if (outcome == AWP_DONE && results) *results = texts;
    else free(texts);
    return (awp_outcome)outcome;
}

const char *awp_result_at(const char *results, size_t index) {
    while (index-- > 0) results += strlen(results) + 1;
    return results;
}
