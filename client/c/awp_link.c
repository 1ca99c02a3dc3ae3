/* The other end of this file is the Go package hal/link. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "awp_link.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "awp_link_private.h"

enum { DEVICE_LOCK_BYTE = 1, MAX_NAME_BYTES = 64, NS_PER_S = 1000000000 };

static const char SILENT[] = "awp-edge is not running, or is silent";
static const char CLOSED[] = "the link is not open";

/* Tells a forked child from its parent without a system call. */
static unsigned forks;

static void count_fork(void) { forks++; }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, count_fork); }

static bool refuse(awp_link *link, const char *why) {
    link->why = why;
    return false;
}

static bool fail(awp_link *link, const char *problem, int error) {
    snprintf(link->message, sizeof link->message, "link %s: %s%s%s", link->name, problem, error ? ": " : "",
             error ? strerror(error) : "");
    return refuse(link, link->message);
}

/* Every link is mapped at an arm's length. Only version 2 of an arm reserves or touches more than the first page. */
static void close_link(awp_link *link) {
    if (link->page) munmap(link->page, sizeof(awp_link_pages));
    if (link->fd >= 0) close(link->fd);
    link->page = NULL;
    link->fd = -1;
}

#define ACL_ATTRIBUTE "system.posix_acl_access"

/* The kernel's form: a version, then a tag, rights and an id for the owner, one user, the group, the mask and others. */
typedef struct {
    uint32_t words[11];
} acl;

static acl acl_for(uid_t user) {
    const uint32_t no_id = UINT32_MAX, read_write = 6 << 16;
    return (acl){{2, 0x01 | read_write, no_id, 0x02 | read_write, user, 0x04, no_id, 0x10 | read_write, no_id, 0x20, no_id}};
}

static bool shared_with(int fd, uid_t user) {
    acl found, wanted = acl_for(user);
    return fgetxattr(fd, ACL_ATTRIBUTE, &found, sizeof found) == (ssize_t)sizeof found && memcmp(&found, &wanted, sizeof found) == 0;
}

static const char *named_state_dir(void) {
    const char *dir = secure_getenv("AWP_EDGE_STATE_DIR");
    return dir && *dir ? dir : NULL;
}

/* The one other user who may command this process: that of the instance which is named, or else of the shipped service. */
static uid_t runtime_user(void) {
    char path[PATH_MAX];
    struct stat status;
    const char *dir = named_state_dir();
    snprintf(path, sizeof path, "%s/agent", dir ? dir : "/var/lib/awp-edge");
    return stat(path, &status) == 0 ? status.st_uid : geteuid();
}

/* Anyone can plant an object in /dev/shm. */
static bool trusted(int fd, const struct stat *status) {
    if (status->st_uid == geteuid()) return (status->st_mode & 077) == 0 || shared_with(fd, runtime_user());
    return status->st_uid == runtime_user() && shared_with(fd, geteuid());
}

/* An object made here is private, unless the environment names another user's instance. */
static int open_object(const char *name) {
    int fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (fd < 0) return errno == EEXIST ? shm_open(name, O_RDWR, 0) : fd;
    uid_t peer = named_state_dir() ? runtime_user() : geteuid();
    acl access = acl_for(peer);
    if (peer != geteuid()) (void)fsetxattr(fd, ACL_ATTRIBUTE, &access, sizeof access, 0); /* or awp-edge says that it cannot open it */
    return fd;
}

static bool attach(awp_link *link, uint64_t kind) {
    struct stat status;
    link->fd = open_object(link->name);
    if (link->fd < 0)
        return fail(link, errno == EACCES ? "only the user of awp-edge may open it, and the one in its option user" : "cannot open it", errno);
    if (fstat(link->fd, &status) != 0) return fail(link, "cannot examine it", errno);
    if (!trusted(link->fd, &status))
        return fail(link, "it must be open only to this process's user, and to that of the instance in AWP_EDGE_STATE_DIR", 0);
    int error = posix_fallocate(link->fd, 0, AWP_PAGE_BYTES);
    if (error) return fail(link, "cannot reserve 4096 bytes in /dev/shm", error);
    void *page = mmap(NULL, sizeof(awp_link_pages), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, link->fd, 0);
    if (page == MAP_FAILED) return fail(link, "cannot map it", errno);
    link->page = page;

    uint64_t found = 0, identity = 'A' | 'W' << 8 | 'P' << 16 | 'L' << 24 | (uint64_t)AWP_LINK_VERSION << 32 | kind << 48;
    if (!__atomic_compare_exchange_n(&link->page->identity, &found, identity, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) &&
        found != identity)
        return fail(link, "it holds another kind or version of link", 0);
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = DEVICE_LOCK_BYTE, .l_len = 1};
    if (fcntl(link->fd, F_OFD_SETLK, &lock) != 0) return fail(link, "another controller or camera is using it", 0);
    awp_slot_open_reader(&link->in, link->page->to_device, AWP_LINK_SLOT_BYTES);
    awp_slot_open_writer(&link->out, link->page->to_runtime, AWP_LINK_SLOT_BYTES);
    return true;
}

static bool open_link(awp_link *link, const char *name, uint64_t kind, int64_t timeout_ns) {
    *link = (awp_link){.why = "", .fd = -1, .forks = forks, .timeout_ns = timeout_ns};
    snprintf(link->name, sizeof link->name, "%s", name);
    if (name[0] != '/' || strlen(name) > MAX_NAME_BYTES || strchr(name + 1, '/'))
        return fail(link, "a name is a slash and at most 63 other characters, such as /awp-edge.arm_01", 0);
    if (timeout_ns <= 0) return fail(link, "the timeout must be positive", 0);
    if (attach(link, kind)) return true;
    close_link(link);
    return false;
}

/* Replaces record with the slot's newest, if that is unread and whole. */
static bool take(awp_slot *slot, void *record, size_t bytes) {
    awp_command next; /* the largest that is read */
    size_t rest;
    if (awp_slot_read(slot, &next, bytes, NULL, 0, &rest) != AWP_OK) return false;
    memcpy(record, &next, bytes);
    return true;
}

static int64_t earlier(int64_t a, int64_t b) { return a < b ? a : b; }

static bool silent(const awp_link *link, int64_t now) { return link->heard_ns <= 0 || now - link->heard_ns > link->timeout_ns; }

static uint64_t fingerprint(const char *const *names, size_t count) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t joint = 0; joint < count; joint++)
        for (size_t i = 0, length = strlen(names[joint]); i <= length; i++)
            hash = (hash ^ (unsigned char)names[joint][i]) * 0x100000001b3;
    return hash;
}

/* How the records of both versions begin. */
typedef struct __attribute__((may_alias)) {
    uint64_t run;
    int64_t time_ns;
    uint64_t joints, faulted;
    char reason[96];
} state_head;

typedef struct __attribute__((may_alias)) {
    uint64_t run;
    int64_t time_ns;
    uint64_t joints, e_stopped;
} command_head;

/* A controller of either version. */
typedef struct {
    awp_link *link;
    state_head *state;
    command_head *command;
    size_t state_bytes, command_bytes;
} arm;

static arm version1(awp_controller *c) {
    return (arm){&c->link, (state_head *)&c->state, (command_head *)&c->command, sizeof c->state, sizeof c->command};
}

static arm version2(awp_controller2 *c) {
    return (arm){&c->link, (state_head *)&c->state, (command_head *)&c->command,
                 offsetof(awp_link_state2, joint) + c->joints * sizeof(awp_joint_reading),
                 offsetof(awp_command2, joint) + c->joints * sizeof(awp_joint_command)};
}

/* Voids every command until awp-edge has seen the new run, stopped, and started again from the measured pose.
 * Runs from the clock differ from those of every earlier controller. */
static void begin_run(state_head *state, int64_t now, const char *reason) {
    state->run = (uint64_t)now > state->run ? (uint64_t)now : state->run + 1;
    size_t length = strnlen(reason, sizeof state->reason - 1);
    memset(state->reason, 0, sizeof state->reason);
    memcpy(state->reason, reason, length);
}

static bool open_arm(arm a, const char *name, const char *const *joint_names, size_t joints, int64_t timeout_ns) {
    a.state->joints = fingerprint(joint_names, joints);
    begin_run(a.state, awp_now_ns(), "it has restarted");
    return open_link(a.link, name, AWP_LINK_ARM, timeout_ns);
}

/* An arm's bell is 1 while the other side sleeps on it, which awp-edge does only on the controller's clock. */
static void send_state(arm a) {
    uint32_t *bell = &a.link->page->runtime_bell;
    awp_slot_write(&a.link->out, a.state, a.state_bytes, NULL, 0);
    if (__atomic_exchange_n(bell, 0, __ATOMIC_SEQ_CST)) syscall(SYS_futex, bell, FUTEX_WAKE, 1, NULL, NULL, 0);
}

/* A command for other joints may have another length. Its head then tells of the mismatch. */
static bool take_command(arm a) {
    command_head head;
    unsigned char body[sizeof(awp_command2) - sizeof head];
    size_t body_bytes;
    if (awp_slot_read(&a.link->in, &head, sizeof head, body, sizeof body, &body_bytes) != AWP_OK) return false;
    if (sizeof head + body_bytes == a.command_bytes)
        memcpy(a.command + 1, body, body_bytes);
    else if (head.joints == a.state->joints)
        return false;
    *a.command = head;
    a.link->heard_ns = earlier(head.time_ns, awp_now_ns());
    return true;
}

static void await_command(arm a, int64_t start, int64_t wait_ns) {
    uint32_t *bell = &a.link->page->device_bell;
    for (;;) {
        __atomic_exchange_n(bell, 1, __ATOMIC_SEQ_CST);
        int64_t left = wait_ns - (awp_now_ns() - start);
        if (take_command(a) || left <= 0) break;
        syscall(SYS_futex, bell, FUTEX_WAIT, 1, &(struct timespec){left / NS_PER_S, left % NS_PER_S}, NULL, 0);
    }
    __atomic_store_n(bell, 0, __ATOMIC_RELAXED);
}

/* The measurements are in the state already. */
static bool exchange(arm a, const char *fault, int64_t wait_ns) {
    awp_link *link = a.link;
    state_head *state = a.state;
    const command_head *command = a.command;
    link->forks = forks;
    /* The clock comes first: a state dated after a command tells awp-edge that the command has been taken. */
    int64_t now = awp_now_ns();
    bool owed = command->time_ns < state->time_ns;
    bool overdue_answer = take_command(a) && owed && wait_ns > 0;

    uint64_t run = state->run;
    if (fault)
        begin_run(state, now, fault);
    else if (state->time_ns != 0 && now - state->time_ns > link->timeout_ns)
        begin_run(state, now, "its own loop stalled");
    else if (command->run == state->run && silent(link, now))
        begin_run(state, now, "it heard no command in time");
    /* An overdue answer serves this cycle. Asking for another would lose one of the two. */
    if (!overdue_answer || state->run != run) {
        state->time_ns = now;
        state->faulted = fault != NULL;
        send_state(a);
        if (wait_ns > 0 && !fault) {
            await_command(a, now, earlier(wait_ns, link->timeout_ns / 2));
            if (awp_now_ns() - now > link->timeout_ns) return refuse(link, "its own loop stalled");
        }
    }

    if (fault) return refuse(link, "the controller has a fault");
    if (command->joints != 0 && command->joints != state->joints)
        return refuse(link, "awp-edge has other joints, or another order: compare with `awp-edge check`");
    if (silent(link, now)) return refuse(link, SILENT);
    if (command->run != state->run) return refuse(link, "waiting for `awp-edge estop --release`");
    return true;
}

static void close_arm(arm a) {
    if (a.link->page && a.link->forks == forks) {
        a.state->time_ns = awp_now_ns();
        a.state->faulted = 1;
        begin_run(a.state, a.state->time_ns, "it has closed the link");
        send_state(a);
    }
    close_link(a.link);
}

bool awp_controller_open(awp_controller *controller, const char *name, const char *const *joint_names, size_t joints,
                         int64_t timeout_ns) {
    *controller = (awp_controller){.link.fd = -1, .joints = joints};
    if (joints < 1 || joints > AWP_MAX_JOINTS) return refuse(&controller->link, "an arm has 1 to 32 joints");
    return open_arm(version1(controller), name, joint_names, joints, timeout_ns);
}

bool awp_controller_exchange(awp_controller *controller, const double *position, const double *velocity,
                             const char *fault) {
    return awp_controller_exchange_within(controller, position, velocity, fault, 0);
}

bool awp_controller_exchange_within(awp_controller *controller, const double *position, const double *velocity,
                                    const char *fault, int64_t wait_ns) {
    if (!controller->link.page) return refuse(&controller->link, CLOSED);
    memcpy(controller->state.position, position, controller->joints * sizeof *position);
    memcpy(controller->state.velocity, velocity, controller->joints * sizeof *velocity);
    return exchange(version1(controller), fault, wait_ns);
}

void awp_controller_close(awp_controller *controller) { close_arm(version1(controller)); }

bool awp_controller2_open(awp_controller2 *controller, const char *name, const char *const *joint_names, size_t joints,
                          unsigned takes, int64_t timeout_ns) {
    awp_link *link = &controller->link;
    *controller = (awp_controller2){.link.fd = -1, .state.takes = takes, .joints = joints};
    if (joints < 1 || joints > AWP_MAX_JOINTS2) return refuse(link, "an arm has 1 to 64 joints");
    unsigned kinds = takes & ~(unsigned)AWP_SIMULATION;
    if (kinds < 1 || kinds > (AWP_POSITION | AWP_IMPEDANCE | AWP_VELOCITY))
        return refuse(link, "a controller takes one or more of positions, impedances and velocities");
    if (!open_arm(version2(controller), name, joint_names, joints, timeout_ns)) return false;
    awp_link_pages *pages = (awp_link_pages *)(void *)link->page;
    int error = posix_fallocate(link->fd, 0, sizeof *pages);
    if (error) {
        close_link(link);
        return fail(link, "cannot reserve 16384 bytes in /dev/shm", error);
    }
    awp_slot_open_reader(&link->in, pages->to_device, sizeof pages->to_device);
    awp_slot_open_writer(&link->out, pages->to_runtime, sizeof pages->to_runtime);
    return true;
}

bool awp_controller2_exchange(awp_controller2 *controller, const double *position, const double *velocity,
                              const double *effort, const char *fault, int64_t wait_ns) {
    awp_link *link = &controller->link;
    awp_link_state2 *state = &controller->state;
    if (!link->page) return refuse(link, CLOSED);
    state->measures_effort = effort != NULL;
    for (size_t i = 0; i < controller->joints; i++)
        state->joint[i] = (awp_joint_reading){position[i], velocity[i], effort ? effort[i] : 0};
    bool following = exchange(version2(controller), fault, wait_ns);
    if (!fault && controller->command.takes & ~state->takes)
        return refuse(link, "awp-edge has kinds of command that this controller does not take: compare with its option `takes`");
    return following;
}

bool awp_controller2_take_reset(awp_controller2 *controller) {
    awp_link_page *page = controller->link.page;
    if (!page || !__atomic_exchange_n(&page->reset_asked, 0, __ATOMIC_SEQ_CST)) return false;
    begin_run(version2(controller).state, awp_now_ns(), "it was reset");
    __atomic_store_n(&page->reset_run, controller->state.run, __ATOMIC_SEQ_CST);
    return true;
}

void awp_controller2_close(awp_controller2 *controller) { close_arm(version2(controller)); }

bool awp_camera_open(awp_camera *camera, const char *name, int64_t timeout_ns) {
    *camera = (awp_camera){0};
    if (!open_link(&camera->link, name, AWP_LINK_CAMERA, timeout_ns)) return false;
    /* A buffer that the last camera committed may be in a policy's hands by now. */
    awp_slot own;
    awp_link_picture last;
    awp_slot_open_reader(&own, camera->link.page->to_runtime, AWP_LINK_SLOT_BYTES);
    if (take(&own, &last, sizeof last)) camera->committed = last.loan;
    return true;
}

static void drop_pool(awp_camera *camera) {
    if (camera->pool && !camera->caller_unmaps) munmap(camera->pool, camera->pool_bytes);
    camera->pool = NULL;
}

void *awp_link_map_pool(awp_link *link, uint64_t inode, size_t *bytes) {
    char name[sizeof link->name + sizeof ".pool"];
    snprintf(name, sizeof name, "%s.pool", link->name);
    int fd = shm_open(name, O_RDWR, 0);
    if (fd < 0) return fail(link, "cannot open its pool", errno), NULL;
    struct stat status;
    bool same = fstat(fd, &status) == 0 && status.st_ino == inode && trusted(fd, &status);
    void *pool = same ? mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0) : NULL;
    int error = errno;
    close(fd);
    if (!same) return fail(link, "its pool has been replaced", 0), NULL;
    if (pool == MAP_FAILED) return fail(link, "cannot map its pool", error), NULL;
    *bytes = (size_t)status.st_size;
    return pool;
}

static bool map_pool(awp_camera *camera) {
    camera->pool_inode = camera->loan.pool_inode;
    camera->pool = awp_link_map_pool(&camera->link, camera->pool_inode, &camera->pool_bytes);
    return camera->pool;
}

static bool try_borrow(awp_camera *camera, awp_buffer *buffer) {
    awp_link *link = &camera->link;
    const awp_link_loan *loan = &camera->loan;
    bool news = take(&link->in, &camera->loan, sizeof *loan);
    int64_t now = awp_now_ns();
    if (news) link->heard_ns = earlier(loan->time_ns, now);
    bool gone = loan->id == 0 || silent(link, now);
    if (gone || loan->pool_inode != camera->pool_inode) drop_pool(camera);
    if (gone) return refuse(link, SILENT);
    if (loan->id == camera->committed) return refuse(link, "awp-edge has not taken the last picture yet");
    if (!camera->pool && !map_pool(camera)) return false;
    if (loan->offset > camera->pool_bytes || loan->room > camera->pool_bytes - loan->offset ||
        (loan->format == AWP_RGB8 && (uint64_t)loan->width * loan->height > loan->room / 3))
        return refuse(link, awp_describe(AWP_CORRUPT));
    *buffer = (awp_buffer){camera->pool + loan->offset, loan->room, loan->width, loan->height, loan->format};
    camera->borrowed = loan->id;
    return true;
}

bool awp_camera_borrow(awp_camera *camera, awp_buffer *buffer, int64_t wait_ns) {
    if (!camera->link.page) return refuse(&camera->link, CLOSED);
    uint32_t *bell = &camera->link.page->device_bell;
    camera->borrowed = 0;
    for (int64_t start = awp_now_ns();;) {
        uint32_t rings = __atomic_load_n(bell, __ATOMIC_ACQUIRE);
        if (try_borrow(camera, buffer)) return true;
        /* A dead awp-edge rings no bell, and its pool is to be given back within the timeout. */
        int64_t left = earlier(wait_ns - (awp_now_ns() - start), camera->link.timeout_ns);
        if (left <= 0) return false;
        struct timespec limit = {left / NS_PER_S, left % NS_PER_S};
        if (syscall(SYS_futex, bell, FUTEX_WAIT, rings, &limit, NULL, 0) != 0 && errno == EINTR) return false;
    }
}

bool awp_camera_commit(awp_camera *camera, size_t bytes, int64_t captured_ns) {
    awp_link *link = &camera->link;
    if (!camera->borrowed) return refuse(link, "no buffer is borrowed");
    if (bytes == 0 || bytes > camera->loan.room || (camera->loan.format == AWP_RGB8 && bytes != camera->loan.room))
        return refuse(link, "an rgb8 picture fills its buffer, and a JPEG takes from one byte to all of it");
    awp_link_picture picture = {camera->borrowed, captured_ns, bytes};
    awp_slot_write(&link->out, &picture, sizeof picture, NULL, 0);
    camera->committed = camera->borrowed;
    camera->borrowed = 0;
    __atomic_add_fetch(&link->page->runtime_bell, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &link->page->runtime_bell, FUTEX_WAKE, 1, NULL, NULL, 0);
    return true;
}

void awp_camera_close(awp_camera *camera) {
    drop_pool(camera);
    camera->borrowed = 0;
    close_link(&camera->link);
}

bool awp_link_open(awp_link *link, const char *name, uint64_t kind, int64_t timeout_ns) { return open_link(link, name, kind, timeout_ns); }

void awp_link_close(awp_link *link) { close_link(link); }

bool awp_link_fail(awp_link *link, const char *problem, int error) { return fail(link, problem, error); }
