/* What a policy does: actions, and streams of setpoints. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "awp_policy_private.h"

static const int64_t STATE_TIMEOUT_NS = 5000000000;

typedef char decimal[24];

static const char *spell(decimal text, int64_t number) {
    snprintf(text, sizeof(decimal), "%" PRId64, number);
    return text;
}

static const char *spell_basis(decimal text, awp_session *session) {
    return spell(text, __atomic_load_n(&session->basis_ns, __ATOMIC_RELAXED));
}

static awp_outcome begin(awp_session *session, const char *call, const char *const *args, size_t count, awp_action *action) {
    char *results;
    awp_outcome outcome = awp_call(session, call, args, count, -1, &results);
    if (outcome != AWP_DONE) return outcome;
    if (action) *action = strtoull(results, NULL, 10);
    free(results);
    return AWP_DONE;
}

awp_outcome awp_submit(awp_session *session, const awp_request *request, awp_action *action) {
    decimal basis, newest;
    const char *args[] = {request->type, request->params, request->embodiment, request->preempt, spell(basis, request->basis_ns),
                          spell_basis(newest, session)};
    return begin(session, "submit", args, 6, action);
}

awp_outcome awp_wait(awp_session *session, awp_action action, int64_t timeout_ns) {
    int64_t start = awp_now_ns(), left = timeout_ns > 0 ? timeout_ns : 0;
    for (;;) {
        decimal number, slice;
        const char *args[] = {spell(number, (int64_t)action), spell(slice, left < AWP_SLICE_NS ? left : AWP_SLICE_NS)};
        awp_outcome outcome = awp_call(session, "wait", args, 2, -1, NULL);
        if (outcome != AWP_TIMED_OUT || left == 0 || (left = timeout_ns - (awp_now_ns() - start)) <= 0) return outcome;
    }
}

awp_outcome awp_cancel(awp_session *session, awp_action action) {
    decimal number;
    const char *args[] = {spell(number, (int64_t)action)};
    return awp_call(session, "cancel", args, 1, -1, NULL);
}

static size_t values_of(const char *control, size_t joints) {
    if (strcmp(control, "pose") == 0) return 7;
    if (strcmp(control, "twist") == 0) return 6;
    return strcmp(control, "impedance") == 0 ? 5 * joints : joints;
}

awp_outcome awp_stream_start(awp_stream *stream, awp_arm *arm, const awp_stream_options *options) {
    static const awp_stream_options defaults;
    if (!options) options = &defaults;
    awp_session *session = arm->state->session;
    const char *id = awp_result_at(arm->description, AWP_ARM_ID), *control = options->control ? options->control : "position";
    const char *channel = awp_result_at(arm->description, options->reliable ? AWP_ARM_RELIABLE_SETPOINTS : AWP_ARM_SETPOINTS);
    awp_outlet *outlet = (awp_outlet *)awp_find_offer(session->outlets, channel);
    *stream = (awp_stream){.session = session, .values = values_of(control, arm->joints)};
    if (!outlet) return awp_explain(AWP_FAILED, "this session cannot stream to %s; name it in the option `embodiments`", id);
    stream->more_values = strcmp(control, "position") == 0 ? 2 * stream->values : stream->values;
    stream->seq = outlet->seq;
    stream->stops = __atomic_load_n(&session->stops, __ATOMIC_SEQ_CST);
    stream->endings = __atomic_load_n(&session->pulse->endings, __ATOMIC_ACQUIRE);

    awp_frame state;
    if (awp_read(arm->state, &state, STATE_TIMEOUT_NS) != AWP_DONE) return AWP_FAILED;
    decimal first_seq, basis;
    const char *args[] = {id, channel, control, options->mode, options->reliable ? spell(first_seq, (int64_t)outlet->seq + 1) : "",
                          spell_basis(basis, session)};
    awp_outcome outcome = begin(session, "stream", args, 6, &stream->action);
    if (outcome == AWP_DONE) (stream->outlet = outlet)->action = stream->action;
    return outcome;
}

/* It asks the child only after one of the session's streams has ended. */
static awp_outcome check_running(awp_stream *stream) {
    awp_session *session = stream->session;
    if (!stream->outlet) return awp_explain(AWP_FAILED, "the stream never started");
    if (stream->stops != __atomic_load_n(&session->stops, __ATOMIC_RELAXED) || stream->outlet->action != stream->action)
        return awp_explain(AWP_STOPPED, "the stream was stopped; start another to move again");
    uint32_t endings = __atomic_load_n(&session->pulse->endings, __ATOMIC_ACQUIRE);
    if (endings == stream->endings) return AWP_DONE;
    awp_outcome outcome = awp_wait(session, stream->action, 0);
    if (outcome != AWP_TIMED_OUT) return outcome == AWP_DONE ? awp_explain(AWP_STOPPED, "the stream has completed") : outcome;
    stream->endings = endings;
    return AWP_DONE;
}

awp_outcome awp_stream_send(awp_stream *stream, const double *values, size_t count) {
    awp_outcome outcome = check_running(stream);
    if (outcome != AWP_DONE) return outcome;
    if (count != stream->values && count != stream->more_values)
        return awp_explain(AWP_FAILED, "the setpoint has %zu values, but needs %zu", count, stream->values);
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i])) return awp_explain(AWP_FAILED, "value %zu of the setpoint is not finite", i);
    awp_outlet *outlet = stream->outlet;
    awp_header header = {.seq = outlet->seq + 1, .ts_mono_ns = awp_now_ns(), .payload_bytes = (uint32_t)(count * sizeof *values),
                         .flags = AWP_KEYFRAME};
    awp_result result = awp_writer_publish(&outlet->writer, &header, values);
    if (result != AWP_OK) return awp_explain(AWP_FAILED, "%s: %s", outlet->offer.name, awp_describe(result));
    stream->seq = ++outlet->seq;
    awp_keep_alive(stream->session);
    return awp_check_peers(stream->session, header.ts_mono_ns); /* after the setpoint, so that no system call delays it */
}
