// A policy in C++11: awp_policy.h with scopes and exceptions. docs/c.md is the manual.
#ifndef AWP_POLICY_HPP
#define AWP_POLICY_HPP

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "awp_policy.h"

namespace awp {

struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};
// The policy itself has stopped, cancelled or replaced the action.
struct Stopped : Error {
    using Error::Error;
};

using State = awp_arm_state;

namespace detail {

// Each handle keeps the session's memory, so none can dangle.
using Session = std::shared_ptr<awp_session>;

// Returns false after a timeout.
inline bool check(awp_outcome outcome) {
    if (outcome == AWP_STOPPED) throw Stopped(awp_why());
    if (outcome == AWP_FAILED) throw Error(awp_why());
    return outcome == AWP_DONE;
}

template <class T> T *check(T *handle) {
    if (!handle) throw Error(awp_why());
    return handle;
}

} // namespace detail

// A frame's payload is valid until its channel's next read.
struct Frame : awp_frame {
    template <class T = unsigned char> const T *data() const { return static_cast<const T *>(payload); }
    template <class T = unsigned char> size_t size() const { return header.payload_bytes / sizeof(T); }
};

class Channel {
public:
    Channel(detail::Session session, awp_channel *channel) : session_(std::move(session)), channel_(detail::check(channel)) {}

    const awp_channel_info &info() const { return *awp_channel_describe(channel_); }
    void spin(int64_t spin_ns) { awp_channel_spin(channel_, spin_ns); }
    // Returns false after the timeout.
    bool read(Frame &frame, int64_t timeout_ns) { return detail::check(awp_read(channel_, &frame, timeout_ns)); }
    Frame read() {
        Frame frame;
        read(frame, AWP_FOREVER);
        return frame;
    }

private:
    detail::Session session_;
    awp_channel *channel_;
};

// An action runs on without its handle, until the Robot stops.
class Action {
public:
    Action(detail::Session session, awp_action action) : session_(std::move(session)), action_(action) {}

    // Returns false after the timeout, and throws unless the action completed.
    bool wait(int64_t timeout_ns = AWP_FOREVER) { return detail::check(awp_wait(session_.get(), action_, timeout_ns)); }
    void cancel() { detail::check(awp_cancel(session_.get(), action_)); }

private:
    detail::Session session_;
    awp_action action_;
};

// Leaving its scope stops the arm, and waits until it is at rest.
class Stream {
public:
    Stream(detail::Session session, awp_arm *arm, const awp_stream_options &options) : session_(std::move(session)) {
        detail::check(awp_stream_start(&stream_, arm, &options));
    }
    Stream(Stream &&) = default;
    ~Stream() {
        if (session_) awp_cancel(session_.get(), stream_.action);
    }

    void send(const double *values, size_t count) { detail::check(awp_stream_send(&stream_, values, count)); }
    // Takes whatever has data() and size(), such as std::vector, std::array or an Eigen vector.
    template <class Values> void send(const Values &values) { send(values.data(), static_cast<size_t>(values.size())); }
    uint64_t seq() const { return stream_.seq; }

private:
    detail::Session session_;
    awp_stream stream_;
};

class Arm {
public:
    Arm(detail::Session session, awp_arm *arm) : session_(std::move(session)), arm_(detail::check(arm)) {}

    std::vector<std::string> joint_names() const {
        std::vector<std::string> names;
        while (const char *name = awp_arm_joint_name(arm_, names.size())) names.emplace_back(name);
        return names;
    }
    Channel channel() const { return Channel(session_, awp_arm_channel(arm_)); }
    // Returns false after the timeout.
    bool read(State &state, int64_t timeout_ns) { return detail::check(awp_arm_read(arm_, &state, timeout_ns)); }
    State read() {
        State state;
        read(state, AWP_FOREVER);
        return state;
    }
    Stream stream(const char *mode = nullptr, const char *control = nullptr, bool reliable = false) {
        return Stream(session_, arm_, awp_stream_options{mode, control, reliable});
    }

private:
    detail::Session session_;
    awp_arm *arm_;
};

// Leaving its scope stops every action. The robot is released when the last handle has gone too.
class Robot {
public:
    explicit Robot(const awp_options &options = awp_options()) : session_(detail::check(awp_connect(&options)), awp_close) {}
    Robot(Robot &&) = default;
    ~Robot() {
        if (session_) stop();
    }

    Arm arm(const char *id = nullptr) { return Arm(session_, awp_arm_open(get(), id)); }
    Channel channel(const char *name) { return Channel(session_, awp_subscribe(get(), name)); }
    Action submit(const char *type, const std::string &params = "{}", const char *embodiment = nullptr, const char *preempt = nullptr,
                  int64_t basis_ns = 0) {
        awp_request request = {type, params.c_str(), embodiment, preempt, basis_ns};
        awp_action action;
        detail::check(awp_submit(get(), &request, &action));
        return Action(session_, action);
    }
    // Any thread or signal handler may call these two. They return false unless the world has confirmed.
    bool stop() noexcept { return awp_stop(get()) == AWP_DONE; }
    bool estop() noexcept { return awp_estop(get()) == AWP_DONE; }

    void keep_alive() noexcept { awp_keep_alive(get()); }
    int64_t now_ns() const noexcept { return awp_session_now_ns(get()); }
    awp_session *get() const noexcept { return session_.get(); }

private:
    detail::Session session_;
};

} // namespace awp

#endif
