// policy.py in C++, with the same argument, orders and replies. awp-edge lies beside this program.
#include <awp_policy.hpp>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <filesystem>
#include <iostream>

static int64_t cpu_ns() { return int64_t{std::clock()} * (1000000000 / CLOCKS_PER_SEC); }

static std::vector<int64_t> run(awp::Robot &robot, awp::Arm &arm, awp::Stream &stream, size_t ticks) {
    struct Sent {
        uint64_t seq;
        int64_t read_ns, sent_ns;
    };
    int64_t origin_ns = INT64_MAX;
    for (int i = 0; i < 100; i++) {
        int64_t session_ns = robot.now_ns();
        origin_ns = std::min(origin_ns, awp_now_ns() - session_ns);
    }
    const awp::State rest = arm.read();
    std::vector<double> target(rest.joints);
    std::vector<int64_t> times;
    std::deque<Sent> untaken;
    while (times.size() < 3 * ticks) {
        const awp::State state = arm.read();
        for (size_t i = 0; i < target.size(); i++) target[i] = rest.position[i] + 0.5 * (rest.position[i] - state.position[i]);
        stream.send(target);
        int64_t sent_ns = awp_now_ns(), read_ns = origin_ns + state.ts_mono_ns;
        untaken.push_back({stream.seq(), read_ns, sent_ns});
        for (; untaken.front().seq <= state.setpoint_seq; untaken.pop_front())
            times.insert(times.end(), {untaken.front().read_ns, untaken.front().sent_ns, read_ns});
    }
    return times;
}

int main(int, char **argv) {
    unsetenv("AWP_URL"); // never drive a robot that the environment names
    unsetenv("AWP_TOKEN");
    std::string program = std::filesystem::path(argv[0]).replace_filename("awp-edge"), waiting;
    awp_options options = {};
    options.state_dir = argv[1];
    options.program = program.c_str();
    awp::Robot robot(options);
    awp::Arm arm = robot.arm();
    for (size_t ticks; std::cin >> waiting >> ticks; std::fflush(stdout)) {
        arm.channel().spin(waiting == "spin" ? 10000000 : 0);
        std::vector<int64_t> reply;
        {
            awp::Stream stream = arm.stream();
            int64_t before_ns = cpu_ns();
            reply = run(robot, arm, stream, ticks);
            reply.insert(reply.begin(), {cpu_ns() - before_ns, static_cast<int64_t>(reply.size())});
        }
        std::fwrite(reply.data(), sizeof reply[0], reply.size(), stdout);
    }
}
