/* A session's life: the child that holds it, and its stops. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "awp_policy_private.h"

#include <errno.h>
#include <linux/memfd.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child has a process group of its own, so that Ctrl-C reaches the policy alone,
 * and takes neither the policy's real-time priority nor its blocked signals. */
static int spawn(pid_t *child, const char *program, int input) {
    char *argv[] = {(char *)program, "c-session", NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setschedpolicy(&attributes, SCHED_OTHER);
    bool real_time = sched_getscheduler(0) == SCHED_FIFO || sched_getscheduler(0) == SCHED_RR;
    posix_spawnattr_setflags(&attributes, (short)(POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | (real_time ? POSIX_SPAWN_SETSCHEDULER : 0)));
    int error = posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    if (!error) error = posix_spawnp(child, program, &files, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static awp_outcome start_child(awp_session *session, const char *program) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return awp_explain(AWP_FAILED, "socketpair: %s", strerror(errno));
    session->calls = ends[0];
    int error = spawn(&session->child, program, ends[1]);
    close(ends[1]);
    if (!error) return AWP_DONE;
    session->child = 0;
    return awp_explain(AWP_FAILED, "cannot run %s, which holds the session: %s; put it on the PATH, or set the option `program`", program,
                       strerror(error));
}

static awp_outcome open_session(awp_session *session, const awp_options *options) {
    int file = (int)syscall(SYS_memfd_create, "awp-edge pulse", MFD_CLOEXEC);
    void *pulse = MAP_FAILED;
    if (file >= 0 && ftruncate(file, AWP_PAGE_BYTES) == 0)
        pulse = mmap(NULL, AWP_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
    const char *args[] = {options->state_dir, options->name ? options->name : program_invocation_short_name, options->embodiments,
                          options->observer ? "observer" : ""};
    char *results = NULL;
    awp_outcome outcome = pulse == MAP_FAILED ? awp_explain(AWP_FAILED, "no shared memory: %s", strerror(errno))
                                              : awp_call(session, "connect", args, 4, file, &results);
    if (pulse != MAP_FAILED) session->pulse = pulse;
    if (file >= 0) close(file);
    if (outcome == AWP_DONE) outcome = awp_attach(session, results, awp_result_at(results, 1));
    free(results);
    return outcome;
}

awp_session *awp_connect(const awp_options *options) {
    static const awp_options defaults;
    if (!options) options = &defaults;
    awp_session *session = malloc(sizeof *session);
    if (!session) return awp_explain(AWP_FAILED, "out of memory"), NULL;
    *session = (awp_session){.owner = getpid(), .calls = -1, .frames = -1};
    if (start_child(session, options->program ? options->program : "awp-edge") == AWP_DONE && open_session(session, options) == AWP_DONE)
        return session;
    awp_close(session);
    return NULL;
}

void awp_close(awp_session *session) {
    if (!session) return;
    if (session->child && getpid() == session->owner) {
        shutdown(session->calls, SHUT_WR);
        while (waitpid(session->child, NULL, 0) < 0 && errno == EINTR) continue;
    }
    for (awp_arm *arm; (arm = session->arms); free(arm)) {
        session->arms = arm->next;
        free(arm->description);
    }
    for (awp_offer *offer; (offer = session->channels); awp_drop_offer(offer)) {
        session->channels = offer->next;
        free(((awp_channel *)offer)->description);
    }
    for (awp_offer *offer; (offer = session->outlets); awp_drop_offer(offer)) session->outlets = offer->next;
    if (session->pulse) munmap(session->pulse, AWP_PAGE_BYTES);
    if (session->calls >= 0) close(session->calls);
    if (session->frames >= 0) close(session->frames);
    free(session);
}

/* The setpoints end first, so that the command watchdog stops the arm even if the child is held up. */
static awp_outcome halt(awp_session *session, const char *call) {
    __atomic_fetch_add(&session->stops, 1, __ATOMIC_SEQ_CST);
    return awp_call_bare(session, call);
}

awp_outcome awp_stop(awp_session *session) { return halt(session, "stop"); }

awp_outcome awp_estop(awp_session *session) { return halt(session, "estop"); }

void awp_keep_alive(awp_session *session) { __atomic_store_n(&session->pulse->alive, 1, __ATOMIC_RELAXED); }

int64_t awp_session_now_ns(const awp_session *session) { return awp_now_ns() - session->origin_ns; }
