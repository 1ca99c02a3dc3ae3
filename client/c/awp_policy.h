/* A policy in C: a session with the awp-edge that runs on this machine. docs/c.md is the manual.
 *
 * A child process, `awp-edge c-session`, holds the control channel, and ends the session if the policy dies.
 * Frames do not pass it: reading and sending allocate nothing and take no lock.
 *
 * One thread at a time opens channels and arms, and one at a time uses each channel, arm and its stream.
 * Any thread may make the other calls, until awp_close. */
#ifndef AWP_POLICY_H
#define AWP_POLICY_H

#include "awp_edge.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum awp_outcome {
    AWP_DONE = 0,
    AWP_TIMED_OUT,
    AWP_STOPPED, /* this policy has stopped, cancelled or replaced the action */
    AWP_FAILED
} awp_outcome;

/* Why this thread's last call gave NULL, or another outcome than AWP_DONE. */
const char *awp_why(void);

#define AWP_FOREVER INT64_MAX /* a timeout */

/* ---- Sessions ---- */

typedef struct awp_session awp_session;

/* In every struct of options, zero is the default, and so is a NULL struct. */
typedef struct awp_options {
    const char *state_dir;   /* names the instance; by default $AWP_EDGE_STATE_DIR, then XDG's */
    const char *name;        /* in the world's logs; by default the program's */
    const char *embodiments; /* ids with spaces between; by default the first */
    bool observer;           /* binds none, and only reads */
    const char *program;     /* by default `awp-edge` on the PATH */
} awp_options;

/* Waits up to 10 s for a robot that another session holds. */
awp_session *awp_connect(const awp_options *options);
/* Returns with the robot at rest and released. It frees the session's channels and arms. */
void awp_close(awp_session *session);
/* Cancels every action, even one that is being submitted, and returns with the robot at rest.
 * A signal handler may call it, and for that reason it leaves awp_why and errno alone. */
awp_outcome awp_stop(awp_session *session);
/* Engages the e-stop, which only an operator releases, and stops every stream. A signal handler may call it too. */
awp_outcome awp_estop(awp_session *session);
/* Says that the policy is still deciding. Reading, sending and awp_wait say so too. */
void awp_keep_alive(awp_session *session);
/* The session's clock, which is that of every frame. */
int64_t awp_session_now_ns(const awp_session *session);

/* ---- Channels: cameras, sensors and any other ---- */

typedef struct awp_channel awp_channel;

typedef struct awp_channel_info {
    const char *modality, *schema; /* from the manifest; the schema is JSON */
    const char *dtype;             /* of a sensor or a decoded picture, as NumPy spells it; otherwise empty */
    size_t rank, shape[4];         /* row-major; a picture's is height, width, 3 */
} awp_channel_info;

/* One name always gives the same channel. */
awp_channel *awp_subscribe(awp_session *session, const char *name);
const awp_channel_info *awp_channel_describe(const awp_channel *channel);
/* How long a read spins before it sleeps; at first 0. AWP_SPIN_TIMED spins only around each frame's due time. */
void awp_channel_spin(awp_channel *channel, int64_t spin_ns);
enum { AWP_SPIN_TIMED = -1 };
/* Takes a frame that was not read before: the newest, or a reliable channel's next. A timeout of 0 polls.
 * The payload is valid until this channel's next read. A large one is lent, not copied. */
awp_outcome awp_read(awp_channel *channel, awp_frame *frame, int64_t timeout_ns);

/* ---- Arms, and also grippers, bodies and bases ---- */

typedef struct awp_arm awp_arm;

enum { AWP_ARM_MAX_JOINTS = 64 };

typedef struct awp_arm_state {
    uint64_t seq;
    int64_t ts_mono_ns;
    uint32_t joints;       /* how much of each list is filled */
    uint32_t status;       /* AWP_E_STOPPED and so on */
    uint64_t setpoint_seq; /* of the last setpoint that the servo took */
    double tool_position_m[3], tool_orientation_xyzw[4];
    double lag_s;
    double position[AWP_ARM_MAX_JOINTS], velocity[AWP_ARM_MAX_JOINTS], effort[AWP_ARM_MAX_JOINTS]; /* measured */
    double applied[AWP_ARM_MAX_JOINTS], requested[AWP_ARM_MAX_JOINTS]; /* positions, after and before the limits */
} awp_arm_state;

/* A NULL id means the session's first. */
awp_arm *awp_arm_open(awp_session *session, const char *id);
size_t awp_arm_joints(const awp_arm *arm);
/* NULL past the last joint. */
const char *awp_arm_joint_name(const awp_arm *arm, size_t joint);
/* What awp_arm_read reads. Its schema has the limits. */
awp_channel *awp_arm_channel(const awp_arm *arm);
awp_outcome awp_arm_read(awp_arm *arm, awp_arm_state *state, int64_t timeout_ns);

/* ---- Actions ---- */

typedef uint64_t awp_action;

typedef struct awp_request {
    const char *type;       /* such as "move_joints"; docs/actions.md lists them */
    const char *params;     /* a JSON object */
    const char *embodiment; /* by default the first that has the type */
    const char *preempt;    /* "replace", "queue", "blend" or "reject" */
    int64_t basis_ns;       /* the time of the frame that it relies on; by default the newest that was read */
} awp_request;

enum { AWP_NO_BASIS = -1 }; /* it relies on no frame, and so cannot go stale in a queue */

/* Returns once the action is admitted. The world refuses one whose basis is too old. */
awp_outcome awp_submit(awp_session *session, const awp_request *request, awp_action *action);
/* AWP_DONE means that it completed. After AWP_TIMED_OUT it runs on. */
awp_outcome awp_wait(awp_session *session, awp_action action, int64_t timeout_ns);
/* Returns once it has ended. */
awp_outcome awp_cancel(awp_session *session, awp_action action);

/* ---- Streams of setpoints ---- */

typedef struct awp_stream_options {
    const char *mode;    /* "settle" or "track"; by default the arm's stream_mode */
    const char *control; /* "position", the default, "velocity", "pose", "twist" or "impedance" */
    bool reliable;       /* the servo applies every setpoint, one in each tick */
} awp_stream_options;

typedef struct awp_stream {
    awp_action action; /* awp_cancel ends the stream */
    uint64_t seq;      /* of the last setpoint sent */
    struct awp_outlet *outlet;
    awp_session *session;
    size_t values, more_values;
    uint32_t stops, endings;
} awp_stream;

/* Reads a state as the basis, and returns once the arm follows. Send within the command watchdog from then on. */
awp_outcome awp_stream_start(awp_stream *stream, awp_arm *arm, const awp_stream_options *options);
/* Values are the control's lists, one after the other, as in docs/commands.md. A setpoint that is
 * refused here, for its length or for not being finite, leaves the stream running. */
awp_outcome awp_stream_send(awp_stream *stream, const double *values, size_t count);

#ifdef __cplusplus
}
#endif

#endif
