/* What the files behind awp_policy.h share. It is not for programs. */
#ifndef AWP_POLICY_PRIVATE_H
#define AWP_POLICY_PRIVATE_H

#include <sys/types.h>

#include "awp_policy.h"

/* No wait is longer than this, so that a dead peer is noticed and a frozen policy shows no life. */
enum { AWP_SLICE_NS = 50 * 1000 * 1000 };

/* Shared with the child, as `page` in cmd/awp-edge/internal/csession. */
typedef struct awp_pulse {
    uint32_t alive, endings;
} awp_pulse;

/* A channel as the handshake gave it. */
typedef struct awp_offer {
    struct awp_offer *next;
    char name[1024];
    void *topic;
    size_t topic_bytes;
    awp_peer peer;
} awp_offer;

typedef struct awp_outlet {
    awp_offer offer; /* first, so that the list holds both kinds */
    awp_writer writer;
    uint64_t seq; /* rises for the whole session */
    awp_action action;
} awp_outlet;

struct awp_channel {
    awp_offer offer;
    awp_session *session;
    awp_reader reader;
    awp_frame held;
    awp_rhythm rhythm;
    int64_t spin_ns;
    awp_channel_info info;
    char *description; /* which info points into */
    void *buffer;      /* follows this struct */
};

/* The results of the call "arm", which are its description. */
enum { AWP_ARM_ID, AWP_ARM_STATE, AWP_ARM_SETPOINTS, AWP_ARM_RELIABLE_SETPOINTS, AWP_ARM_NAMES };

struct awp_arm {
    awp_arm *next;
    awp_channel *state;
    size_t joints;
    char *description;
};

struct awp_session {
    pid_t owner, child;
    int calls, frames; /* sockets to the child and to the world */
    awp_pulse *pulse;
    int64_t origin_ns;
    awp_offer *outlets, *channels;
    awp_arm *arms;
    /* Atomic. */
    uint32_t stops;
    int64_t basis_ns, checked_ns;
};

/* Sets awp_why, and returns the outcome. */
__attribute__((format(printf, 2, 3))) awp_outcome awp_explain(awp_outcome outcome, const char *format, ...);

/* Calls the child. A NULL argument is empty, and a file other than -1 goes along.
 * The results are texts one after the other and then two empty ones, which the caller frees after AWP_DONE. */
awp_outcome awp_call(awp_session *session, const char *name, const char *const *args, size_t count, int file, char **results);
/* A call without arguments or results, which is safe in a signal handler. */
awp_outcome awp_call_bare(awp_session *session, const char *name);
const char *awp_result_at(const char *results, size_t index);

/* Connects to the world's shm socket, and maps the command channels. */
awp_outcome awp_attach(awp_session *session, const char *path, const char *token);
/* Maps the channel that was just subscribed to. */
awp_channel *awp_await_channel(awp_session *session, const char *name);
awp_offer *awp_find_offer(awp_offer *list, const char *name);
void awp_drop_offer(awp_offer *offer);
/* Fails if the world or the child is gone. It makes a system call at most once in a slice. */
awp_outcome awp_check_peers(awp_session *session, int64_t now_ns);

#endif
