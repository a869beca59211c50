// Clocks two Verilated models on the same random inputs, and prints where each output first differs.

#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

#include "verilated.h"

enum Role { CLOCK, RESET_HIGH, RESET_LOW, INPUT, OUTPUT };

struct Port {
    const char *name;
    Role role;
    int width;
    void *in_source, *in_netlist;
    int pattern = 0;
    bool differed = false;

    int bytes() const { return (width + 7) / 8; }
    unsigned char *source() const { return static_cast<unsigned char *>(in_source); }
    unsigned char *netlist() const { return static_cast<unsigned char *>(in_netlist); }

    void set(bool level) { *source() = *netlist() = level; }

    // A pattern lasts some cycles, so that handshakes complete, counters run out and addresses repeat.
    void drive(std::mt19937 &random) {
        if (random() % 24 == 0) pattern = random() % 8;
        for (int at = 0; at < bytes(); at++) {
            unsigned byte = random(), small = at == 0 ? byte % 8 : 0;
            unsigned patterns[] = {byte, byte, byte, byte, 0, 255, small, ~small};
            unsigned kept = at == width / 8 ? (1 << width % 8) - 1 : 255;
            source()[at] = netlist()[at] = patterns[pattern] & kept;
        }
    }

    void check(int cycle) {
        if (differed || !std::memcmp(source(), netlist(), bytes())) return;
        differed = true;
        std::printf("differs: `%s` in cycle %d is 0x", name, cycle);
        for (int at = bytes(); at--;) std::printf("%02x", source()[at]);
        std::printf(" in the source and 0x");
        for (int at = bytes(); at--;) std::printf("%02x", netlist()[at]);
        std::printf(" in the netlist\n");
    }
};

void compare(std::vector<Port> ports, std::function<void()> evaluate, int cycles) {
    std::mt19937 random;
    for (int cycle = 0; cycle < cycles; cycle++) {
        // The first cycles show the state at power-on.
        bool reset = cycle == 8 || cycle == 9 || (cycle > 9 && random() % 128 == 0);
        for (Port &port : ports) {
            if (port.role == CLOCK) port.set(false);
            if (port.role == RESET_HIGH) port.set(reset);
            if (port.role == RESET_LOW) port.set(!reset);
            if (port.role == INPUT) port.drive(random);
        }
        evaluate();
        for (Port &port : ports)
            if (port.role == OUTPUT) port.check(cycle);
        for (Port &port : ports)
            if (port.role == CLOCK) port.set(true);
        evaluate();
    }
}

double sc_time_stamp() { return 0; }
