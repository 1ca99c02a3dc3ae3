// Policies for the tests, chosen by the first argument. One that prints "waiting" then waits for a line of input.
#include <awp_policy.hpp>

#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>
#include <functional>
#include <iostream>
#include <map>
#include <thread>

#define REQUIRE(condition) \
    if (!(condition)) throw std::logic_error("line " + std::to_string(__LINE__) + ": " #condition)

using Values = std::vector<double>;

static void await_line() {
    for (char c = 0; c != '\n' && read(STDIN_FILENO, &c, 1) == 1;) continue;
}

static void pause_here() {
    std::cout << "waiting" << std::endl;
    await_line();
}

template <class Error = awp::Error> static void refused(const std::string &reason, const std::function<void()> &attempt) {
    try {
        attempt();
    } catch (const Error &error) {
        if (std::string(error.what()).find(reason) != std::string::npos) return;
        throw;
    }
    throw std::logic_error("nothing was refused with: " + reason);
}

static Values positions(const awp::State &state) { return Values(state.position, state.position + state.joints); }

static volatile std::sig_atomic_t leaving;
static awp::Robot *signalled;

// Streams a distant target until SIGUSR1.
static void cruise(awp::Arm &arm, awp::Stream &stream) {
    std::signal(SIGUSR1, [](int) { leaving = 1; });
    Values target = positions(arm.read());
    for (target[0] = 2.5; !leaving; arm.read()) stream.send(target);
}

static void cruise(awp::Robot &robot) {
    awp::Arm arm = robot.arm();
    awp::Stream stream = arm.stream();
    cruise(arm, stream);
}

// Sends one setpoint until the state satisfies a condition.
static void follow(awp::Arm &arm, awp::Stream stream, const Values &setpoint, const std::function<bool(const awp::State &)> &done) {
    do stream.send(setpoint);
    while (!done(arm.read()));
}

static std::string far_move(awp::Arm &arm) {
    std::string params = "{\"q_rad\": [2.5";
    awp::State state = arm.read();
    for (size_t i = 1; i < state.joints; i++) params += "," + std::to_string(state.position[i]);
    return params + "]}";
}

static void scope(awp::Robot &robot) {
    cruise(robot);
    pause_here();
}

static void exception(awp::Robot &robot) {
    refused<std::range_error>("a bug", [&] {
        awp::Arm arm = robot.arm();
        awp::Stream stream = arm.stream();
        cruise(arm, stream);
        throw std::range_error("a bug");
    });
    pause_here();
}

static void robot_scope(awp::Robot &robot) {
    awp::Arm arm = robot.arm(); // which keeps the session open
    {
        awp::Robot inner = std::move(robot);
        std::signal(SIGUSR1, [](int) { leaving = 1; });
        awp::Action move = inner.submit("move_joints", far_move(arm).insert(1, "\"speed_scale\": 1,"));
        while (!leaving) REQUIRE(!move.wait(1000000));
    }
    pause_here();
}

static void stop_from_thread(awp::Robot &robot) {
    std::thread stopper([&] {
        await_line();
        REQUIRE(robot.stop());
        pause_here();
    });
    awp::Arm arm = robot.arm();
    awp::Stream stream = arm.stream();
    refused<awp::Stopped>("stopped", [&] { cruise(arm, stream); });
    stopper.join();
}

static void estop_from_thread(awp::Robot &robot) {
    std::thread stopper([&] {
        await_line();
        REQUIRE(robot.estop());
    });
    awp::Arm arm = robot.arm();
    awp::Stream stream = arm.stream();
    refused<awp::Stopped>("stopped", [&] { cruise(arm, stream); });
    pause_here();
    stopper.join();
}

static void stop_from_handler(awp::Robot &robot) {
    signalled = &robot;
    std::signal(SIGINT, [](int) { signalled->stop(); });
    awp::Arm arm = robot.arm();
    awp::Stream stream = arm.stream();
    refused<awp::Stopped>("stopped", [&] { cruise(arm, stream); });
    pause_here();
}

static void forked(awp::Robot &robot) {
    if (fork() == 0) { // it keeps the policy's sockets open
        REQUIRE(!robot.stop());
        await_line();
        _exit(0);
    }
    cruise(robot);
}

static void hang(awp::Robot &robot) {
    awp::Arm arm = robot.arm();
    awp::Action move = robot.submit("move_joints", far_move(arm).insert(1, "\"speed_scale\": 1,"));
    for (int64_t until = robot.now_ns() + 3000000000; arm.read().ts_mono_ns < until;) continue; // longer than the watchdog
    REQUIRE(!move.wait(0));
    pause_here();
    refused("connection_lost", [&] { move.wait(); });
}

// Whenever a stop from a handler interrupts a submission, nothing that was asked for before it runs on.
static void stop_while_submitting(awp::Robot &robot) {
    signalled = &robot;
    std::signal(SIGALRM, [](int) { signalled->stop(), leaving = 1; });
    awp::Arm arm = robot.arm();
    for (useconds_t delay_us = 50; delay_us < 3000; delay_us += 100) {
        std::string params = far_move(arm);
        awp_request request = {"move_joints", params.c_str(), nullptr, nullptr, 0};
        awp_action action;
        leaving = 0;
        ualarm(delay_us, 0);
        awp_outcome outcome = awp_submit(robot.get(), &request, &action);
        while (!leaving) arm.read();
        REQUIRE(outcome == AWP_DONE || outcome == AWP_STOPPED);
        // A stop that came before the call does not bind it.
        if (outcome == AWP_DONE && awp_wait(robot.get(), action, 0) != AWP_STOPPED) REQUIRE(robot.stop());
        arm.read();
        REQUIRE(!(arm.read().status & AWP_ACTIVE));
    }
}

static void controls(awp::Robot &robot) {
    awp::Arm arm = robot.arm();
    const size_t n = arm.joint_names().size();
    REQUIRE(n == 7 && arm.joint_names()[3] == "elbow");
    arm.channel().spin(AWP_SPIN_TIMED);

    Values target = positions(arm.read());
    target[0] += 0.1;
    auto arrived = [&](const awp::State &s) { return std::abs(s.position[0] - target[0]) < 1e-3; };
    follow(arm, arm.stream("settle"), target, [&](const awp::State &s) { return arrived(s) && s.requested[0] == target[0]; });
    target[0] += 0.1;
    target.resize(2 * n);
    follow(arm, arm.stream("track"), target, arrived);

    Values velocity(n);
    velocity[0] = -0.2;
    follow(arm, arm.stream(nullptr, "velocity"), velocity, [](const awp::State &s) { return std::abs(s.velocity[0] + 0.2) < 0.01; });

    const awp::State start = arm.read();
    Values pose(start.tool_position_m, start.tool_position_m + 3);
    pose.insert(pose.end(), start.tool_orientation_xyzw, start.tool_orientation_xyzw + 4);
    pose[2] += 0.02;
    follow(arm, arm.stream(nullptr, "pose"), pose, [&](const awp::State &s) { return std::abs(s.tool_position_m[2] - pose[2]) < 1e-3; });
    follow(arm, arm.stream(nullptr, "twist"), {0, 0, -0.05, 0, 0, 0}, [&](const awp::State &s) { return s.tool_position_m[2] < pose[2] - 0.01; });

    Values spring = positions(arm.read());
    spring.resize(2 * n), spring.resize(3 * n, 20), spring.resize(4 * n, 2), spring.resize(5 * n);
    spring[0] += 0.05;
    follow(arm, arm.stream(nullptr, "impedance"), spring, [](const awp::State &s) { return s.effort[0] > 0.1; });

    target = positions(arm.read());
    for (int round = 0; round < 2; round++) {
        awp::Stream queue = arm.stream(nullptr, nullptr, true);
        for (int i = 0; i < 50; i++) queue.send(target);
        while (arm.read().setpoint_seq != queue.seq()) continue;
        queue.send(target);
    }

    awp::Arm gripper = robot.arm("gripper_01");
    follow(gripper, gripper.stream(), {0.01}, [](const awp::State &s) { return std::abs(s.position[0] - 0.01) < 1e-3; });
}

static void actions(awp::Robot &robot) {
    awp::Arm arm = robot.arm();
    arm.read();
    REQUIRE(robot.submit("move_joints", R"({"q_rad": [0.2, -0.4, 0, 1.8, 0, 1.74, 0]})").wait());
    arm.read();
    REQUIRE(std::abs(arm.read().applied[0] - 0.2) < 1e-6);
    REQUIRE(robot.submit("gripper_set", R"({"opening": 0.5})").wait());
    refused("STALE_INTENT", [&] { robot.submit("move_joints", far_move(arm), nullptr, nullptr, 1); });
    refused("basis", [&] { robot.submit("move_joints", far_move(arm), nullptr, nullptr, AWP_NO_BASIS); });

    awp::Action first = robot.submit("move_joints", far_move(arm).insert(1, "\"speed_scale\": 0.02,"));
    awp::Action second = robot.submit("move_joints", far_move(arm), "arm_01", "queue");
    REQUIRE(!second.wait(20000000));
    second.cancel();
    refused<awp::Stopped>("cancelled", [&] { second.wait(); });
    REQUIRE(!first.wait(0));

    usleep(600000); // a stream finds its own basis
    awp::Stream stream = arm.stream();
    refused<awp::Stopped>("preempted", [&] { first.wait(); });
    Values target = positions(arm.read());
    awp_options options = {};
    options.observer = true;
    REQUIRE(awp::Robot(options).estop());
    refused("e-stop", [&] { for (;; arm.read()) stream.send(target); });
}

static void mistakes(awp::Robot &robot) {
    awp::Arm arm = robot.arm();
    Values target = positions(arm.read());
    refused("it has [arm_01 gripper_01]", [&] { robot.arm("leg"); });
    refused("no channel \"radar\"", [&] { robot.channel("radar"); });
    refused("no action type", [&] { robot.submit("fly"); });
    refused("params of move_joints", [&] { robot.submit("move_joints", "{"); });
    refused("limit is", [&] { robot.submit("move_joints", "{\"a\": \"" + std::string(1 << 20, 'x') + "\"}"); });
    refused("mode", [&] { arm.stream("fast"); });
    refused("control", [&] { arm.stream(nullptr, "force"); });
    REQUIRE(awp_wait(robot.get(), 99, 0) == AWP_FAILED);
    awp::Stream stream = arm.stream();
    refused("has 3 values, but needs 7", [&] { stream.send(std::array<double, 3>()); });
    refused("value 0 of the setpoint is not finite", [&] { stream.send(Values(7, NAN)); });
    stream.send(target);
    awp::Stream newer = arm.stream();
    refused<awp::Stopped>("stopped", [&] { stream.send(target); });

    awp_options options = {};
    options.observer = true;
    awp::Robot observer(options);
    REQUIRE(observer.arm().read().joints == 7);
    refused("cannot stream to arm_01", [&] { observer.arm().stream(); });
    options.state_dir = "/nonexistent";
    refused("/nonexistent", [&] { awp::Robot lost(options); });
    options.program = "no-awp-edge";
    refused("put it on the PATH", [&] { awp::Robot lost(options); });
    options.program = "false";
    refused("did not answer", [&] { awp::Robot lost(options); });
}

static void senses(awp::Robot &robot) {
    awp::Channel camera = robot.channel("camera"), wrench = robot.channel("wrench");
    const awp_channel_info &picture = camera.info();
    REQUIRE(picture.rank == 3 && picture.shape[0] == 120 && picture.shape[1] == 160 && picture.dtype == std::string("uint8"));
    for (uint64_t i = 0, last = 0; i < 8; i++) { // more than a reader may borrow at once
        awp::Frame frame = camera.read();
        REQUIRE(frame.size() == 120 * 160 * 3 && frame.header.seq > last && frame.header.ts_mono_ns <= robot.now_ns());
        last = frame.header.seq;
    }
    REQUIRE(robot.channel("camera_jpeg").read().data()[1] == 0xd8 && robot.channel("camera_jpeg").info().rank == 0);
    REQUIRE(wrench.info().dtype == std::string("float32") && wrench.info().rank == 1 && wrench.info().shape[0] == 2);
    awp::Frame frame = wrench.read();
    REQUIRE(frame.size<float>() == 2 && frame.data<float>()[1] == -5);
    awp::Channel phases = robot.channel("arm_state");
    frame = phases.read();
    REQUIRE(std::string(frame.data<char>(), frame.size()).find("idle") != std::string::npos);
    while (phases.read(frame, 0)) continue;
}

int main(int, char **argv) try {
    std::map<std::string, void (*)(awp::Robot &)> scenes = {
        {"cruise", cruise}, {"scope", scope}, {"exception", exception}, {"robot scope", robot_scope}, {"thread", stop_from_thread},
        {"handler", stop_from_handler}, {"forked", forked}, {"hang", hang}, {"stop while submitting", stop_while_submitting},
        {"estop", estop_from_thread}, {"controls", controls}, {"actions", actions}, {"mistakes", mistakes}, {"senses", senses}};
    awp_options options = {};
    options.embodiments = "arm_01 gripper_01";
    awp::Robot robot(options);
    scenes.at(argv[1])(robot);
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
