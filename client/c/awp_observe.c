/* What a policy reads: channels, and the states of arms. */
#include <stdlib.h>
#include <string.h>

#include "awp_policy_private.h"

awp_channel *awp_subscribe(awp_session *session, const char *name) {
    awp_channel *channel = (awp_channel *)awp_find_offer(session->channels, name);
    if (channel && channel->description) return channel;
    char *results;
    if (awp_call(session, "subscribe", &name, 1, -1, &results) != AWP_DONE) return NULL;
    if (!(channel = awp_await_channel(session, name))) return free(results), NULL;
    awp_channel_info *info = &channel->info;
    info->modality = channel->description = results;
    info->schema = awp_result_at(results, 1);
    info->dtype = awp_result_at(results, 2);
    for (const char *length; info->rank < 4 && *(length = awp_result_at(results, 3 + info->rank));)
        info->shape[info->rank++] = strtoul(length, NULL, 10);
    return channel;
}

const awp_channel_info *awp_channel_describe(const awp_channel *channel) { return &channel->info; }

void awp_channel_spin(awp_channel *channel, int64_t spin_ns) { channel->spin_ns = spin_ns; }

static void note_reading(awp_session *session, int64_t captured_ns) {
    int64_t basis = __atomic_load_n(&session->basis_ns, __ATOMIC_RELAXED);
    while (captured_ns > basis &&
           !__atomic_compare_exchange_n(&session->basis_ns, &basis, captured_ns, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    awp_keep_alive(session);
}

awp_outcome awp_read(awp_channel *channel, awp_frame *frame, int64_t timeout_ns) {
    awp_reader *reader = &channel->reader;
    awp_reader_release(reader, &channel->held);
    for (int64_t start = 0;;) {
        awp_result result = awp_reader_take(reader, &channel->held, channel->buffer, reader->layout.max_payload_bytes);
        if (result == AWP_OK) break;
        if (result == AWP_ENDED) return awp_explain(AWP_FAILED, "the session has ended: the world closed %s", channel->offer.name);
        if (result != AWP_EMPTY) return awp_explain(AWP_FAILED, "%s: %s", channel->offer.name, awp_describe(result));
        int64_t now = awp_now_ns();
        if (!start) start = now;
        if (awp_check_peers(channel->session, now) != AWP_DONE) return AWP_FAILED;
        int64_t spent = now - start;
        if (spent >= timeout_ns) return awp_explain(AWP_TIMED_OUT, "no frame came on %s", channel->offer.name);
        int64_t slice = timeout_ns - spent < AWP_SLICE_NS ? timeout_ns - spent : AWP_SLICE_NS;
        if (channel->spin_ns < 0)
            awp_reader_wait_timed(reader, &channel->rhythm, slice);
        else
            awp_reader_wait(reader, channel->spin_ns - spent, slice);
    }
    *frame = channel->held;
    note_reading(channel->session, frame->header.ts_mono_ns);
    return AWP_DONE;
}

awp_arm *awp_arm_open(awp_session *session, const char *id) {
    char *results;
    if (awp_call(session, "arm", &id, 1, -1, &results) != AWP_DONE) return NULL;
    awp_channel *state = awp_subscribe(session, awp_result_at(results, AWP_ARM_STATE));
    awp_arm *arm = state ? malloc(sizeof *arm) : NULL;
    if (state && !arm) awp_explain(AWP_FAILED, "out of memory");
    if (!arm) return free(results), NULL;
    *arm = (awp_arm){.next = session->arms, .state = state, .description = results};
    while (arm->joints < AWP_ARM_MAX_JOINTS && *awp_result_at(results, AWP_ARM_NAMES + arm->joints)) arm->joints++;
    return session->arms = arm;
}

size_t awp_arm_joints(const awp_arm *arm) { return arm->joints; }

const char *awp_arm_joint_name(const awp_arm *arm, size_t joint) {
    return joint < arm->joints ? awp_result_at(arm->description, AWP_ARM_NAMES + joint) : NULL;
}

awp_channel *awp_arm_channel(const awp_arm *arm) { return arm->state; }

static const char *copy_from(const char *payload, void *into, size_t bytes) {
    memcpy(into, payload, bytes);
    return payload + bytes;
}

awp_outcome awp_arm_read(awp_arm *arm, awp_arm_state *state, int64_t timeout_ns) {
    enum { HEAD = offsetof(awp_joint_state, vectors) };
    static_assert(offsetof(awp_arm_state, lag_s) - offsetof(awp_arm_state, joints) == HEAD, "the head is copied whole");
    awp_frame frame;
    awp_outcome outcome = awp_read(arm->state, &frame, timeout_ns);
    if (outcome != AWP_DONE) return outcome;
    size_t list = arm->joints * sizeof(double);
    if (frame.header.payload_bytes < HEAD + 5 * list + sizeof state->lag_s)
        return awp_explain(AWP_FAILED, "%s: the state is too short", arm->state->offer.name);
    state->seq = frame.header.seq;
    state->ts_mono_ns = frame.header.ts_mono_ns;
    const char *rest = copy_from(frame.payload, (char *)state + offsetof(awp_arm_state, joints), HEAD);
    rest = copy_from(rest, state->position, list);
    rest = copy_from(rest, state->velocity, list);
    rest = copy_from(rest, state->applied, list);
    rest = copy_from(rest, state->requested, list);
    rest = copy_from(rest, &state->lag_s, sizeof state->lag_s);
    copy_from(rest, state->effort, list);
    return AWP_DONE;
}
