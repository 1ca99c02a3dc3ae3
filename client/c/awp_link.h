/* The outside end of a link: this process is an arm's controller, or a camera.
 *
 * docs/link.md is the manual. Compile awp_link.c with the rest of this folder. The caller owns
 * every struct, uses it from one thread at a time, and does not move it once it is open.
 * Fields are private unless they have a comment. */
#ifndef AWP_LINK_H
#define AWP_LINK_H

#include "awp_edge.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Layouts ---- */

enum { AWP_LINK_VERSION = 1, AWP_LINK_ARM = 1, AWP_LINK_CAMERA = 2, AWP_LINK_SLOT_BYTES = 1536 };
enum { AWP_RGB8 = 1, AWP_JPEG = 2 };

typedef struct awp_link_page {
    uint64_t identity;
    uint32_t device_bell, runtime_bell;
    uint64_t reset_asked, reset_run, reset_taken;
    unsigned char reserved[88];
    unsigned char to_device[AWP_LINK_SLOT_BYTES], to_runtime[AWP_LINK_SLOT_BYTES];
} awp_link_page;

typedef struct awp_link_state {
    uint64_t run;
    int64_t time_ns;
    uint64_t joints;
    uint64_t faulted;
    char reason[96];
    double position[AWP_MAX_JOINTS], velocity[AWP_MAX_JOINTS];
} awp_link_state;

typedef struct awp_command {
    uint64_t run;
    int64_t time_ns; /* of the servo's tick */
    uint64_t joints;
    uint64_t e_stopped;              /* position still brakes, then holds */
    double position[AWP_MAX_JOINTS]; /* already limited; radians or metres */
    double velocity[AWP_MAX_JOINTS]; /* for feed-forward */
} awp_command;

/* Version 2 of an arm's records has slots of its own, after the first page. A record ends with the arm's last joint. */
enum { AWP_MAX_JOINTS2 = 64 };
/* The kinds of command. A set of them is their sum. */
enum { AWP_POSITION = 1, AWP_IMPEDANCE = 2, AWP_VELOCITY = 4 };
/* Added to the kinds by a controller that moves nothing real. */
enum { AWP_SIMULATION = 256 };

typedef struct awp_link_pages {
    unsigned char first[AWP_PAGE_BYTES], to_runtime[AWP_PAGE_BYTES], to_device[2 * AWP_PAGE_BYTES];
} awp_link_pages;

typedef struct awp_joint_reading {
    double position, velocity, effort;
} awp_joint_reading;

typedef struct awp_link_state2 {
    uint64_t run;
    int64_t time_ns;
    uint64_t joints;
    uint64_t faulted;
    char reason[96];
    uint32_t takes, measures_effort;
    awp_joint_reading joint[AWP_MAX_JOINTS2];
} awp_link_state2;

/* AWP_POSITION: go to position; velocity is for feed-forward. AWP_VELOCITY: move at velocity.
 * AWP_IMPEDANCE: exert stiffness * (position - measured) + damping * (velocity - measured) + effort.
 * What a kind does not use is zero. */
typedef struct awp_joint_command {
    uint64_t kind;
    double position, velocity, stiffness, damping, effort;
} awp_joint_command;

typedef struct awp_command2 {
    uint64_t run;
    int64_t time_ns; /* of the servo's tick */
    uint64_t joints;
    uint64_t e_stopped; /* the joints' commands still stop them */
    uint32_t takes;
    uint32_t in_command;                      /* a policy's action may move a joint */
    awp_joint_command joint[AWP_MAX_JOINTS2]; /* already limited */
} awp_command2;

typedef struct awp_link_loan {
    uint64_t id;
    int64_t time_ns;
    uint64_t pool_inode;
    uint64_t offset, room;
    uint32_t width, height, format, reserved;
} awp_link_loan;

typedef struct awp_link_picture {
    uint64_t loan;
    int64_t captured_ns;
    uint64_t bytes;
} awp_link_picture;

static_assert(offsetof(awp_link_page, device_bell) == 8 && offsetof(awp_link_page, runtime_bell) == 12 &&
                  offsetof(awp_link_page, to_device) == 128 && offsetof(awp_link_page, to_runtime) == 1664,
              "link");
static_assert(sizeof(awp_link_state) == 640 && offsetof(awp_link_state, reason) == 32 &&
                  offsetof(awp_link_state, position) == 128,
              "state");
static_assert(sizeof(awp_command) == 544 && offsetof(awp_command, position) == 32, "command");
static_assert(offsetof(awp_link_state2, takes) == 128 && offsetof(awp_link_state2, joint) == 136 &&
                  sizeof(awp_joint_reading) == 24,
              "state 2");
static_assert(offsetof(awp_command2, takes) == 32 && offsetof(awp_command2, joint) == 40 && sizeof(awp_joint_command) == 48,
              "command 2");
static_assert(sizeof(awp_link_loan) == 56 && offsetof(awp_link_loan, width) == 40, "loan");
static_assert(sizeof(awp_link_picture) == 24, "picture");

typedef struct awp_link {
    const char *why; /* why the last call returned false */
    awp_link_page *page;
    int fd;
    unsigned forks;
    awp_slot in, out;
    int64_t timeout_ns, heard_ns;
    char name[72], message[256];
} awp_link;

/* ---- An arm's controller ---- */

typedef struct awp_controller {
    awp_link link;
    awp_command command; /* to follow after awp_controller_exchange has returned true */
    awp_link_state state;
    size_t joints;
} awp_controller;

/* Opens or makes the link, whether or not awp-edge runs. The names are those of `awp-edge check`, in its order. */
bool awp_controller_open(awp_controller *controller, const char *name, const char *const *joint_names, size_t joints,
                         int64_t timeout_ns);
/* Call it once in every cycle, with the measured state. It never waits, and makes no system call but
 * to wake a servo that has clock = "controller".
 * True: follow controller->command. False: brake and hold by yourself.
 * Fault is NULL, or says why you cannot follow. It engages the e-stop, which stays until it is NULL again
 * and an operator has released it. */
bool awp_controller_exchange(awp_controller *controller, const double *position, const double *velocity,
                             const char *fault);
/* The same, but it then sleeps until the command that answers this state, for at most wait_ns and half the timeout.
 * If none comes, controller->command is still the last one, and the next call gives the late one. */
bool awp_controller_exchange_within(awp_controller *controller, const double *position, const double *velocity,
                                    const char *fault, int64_t wait_ns);
/* Engages the e-stop at once, except in a forked child that has made no exchange. */
void awp_controller_close(awp_controller *controller);

/* ---- The same, with up to 64 joints, effort and every kind of command ---- */

typedef struct awp_controller2 {
    awp_link link;
    awp_command2 command; /* to follow after awp_controller2_exchange has returned true */
    awp_link_state2 state;
    size_t joints;
} awp_controller2;

/* Takes is the set of kinds that you obey. You get no other, and nothing if the configuration's `takes` has one more. */
bool awp_controller2_open(awp_controller2 *controller, const char *name, const char *const *joint_names, size_t joints,
                          unsigned takes, int64_t timeout_ns);
/* As awp_controller_exchange_within; with a wait of 0 it never sleeps. Effort is NULL if you measure none. */
bool awp_controller2_exchange(awp_controller2 *controller, const double *position, const double *velocity,
                              const double *effort, const char *fault, int64_t wait_ns);
/* A simulation calls it before each exchange. True: world.reset asks it to be in its first state by that exchange. */
bool awp_controller2_take_reset(awp_controller2 *controller);
void awp_controller2_close(awp_controller2 *controller);

/* ---- A camera ---- */

typedef struct awp_buffer {
    unsigned char *data;
    size_t room;
    uint32_t width, height;
    uint32_t format; /* AWP_RGB8, in rows without padding, or AWP_JPEG */
} awp_buffer;

typedef struct awp_camera {
    awp_link link;
    bool caller_unmaps;  /* set it after opening to munmap each pool yourself, when you are done with it */
    unsigned char *pool; /* the present mapping, or NULL */
    size_t pool_bytes;   /* its length */
    uint64_t pool_inode, borrowed, committed;
    awp_link_loan loan;
} awp_camera;

/* Opens or makes the link, whether or not awp-edge runs. */
bool awp_camera_open(awp_camera *camera, const char *name, int64_t timeout_ns);
/* Borrows a free buffer of the memory that policies read, waiting for up to wait_ns or until a signal.
 * It is yours until your next call. Memory is mapped or unmapped only when awp-edge has come or gone. */
bool awp_camera_borrow(awp_camera *camera, awp_buffer *buffer, int64_t wait_ns);
/* Publishes the start of the borrowed buffer. The capture time is from awp_now_ns. */
bool awp_camera_commit(awp_camera *camera, size_t bytes, int64_t captured_ns);
void awp_camera_close(awp_camera *camera);

#ifdef __cplusplus
}
#endif

#endif
