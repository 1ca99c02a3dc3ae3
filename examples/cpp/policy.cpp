// Waves the arm for three seconds. Start `awp-edge run` first.
#include <awp_policy.hpp>

#include <cmath>
#include <iostream>
#include <vector>

int main() try {
    awp::Robot robot;
    awp::Arm arm = robot.arm();
    awp::Channel camera = robot.channel("camera");
    std::cout << "an image of " << camera.read().size() << " bytes\n";

    const awp::State start = arm.read();
    std::vector<double> target(start.position, start.position + start.joints);
    awp::Stream stream = arm.stream("track"); // leaving its scope stops the arm
    for (double t = 0; t < 3;) {
        const awp::State state = arm.read(); // one state per servo tick
        t = static_cast<double>(state.ts_mono_ns - start.ts_mono_ns) / 1e9;
        target[0] = start.position[0] + 0.4 * std::sin(2 * M_PI * t / 3);
        stream.send(target);
    }
} catch (const awp::Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
