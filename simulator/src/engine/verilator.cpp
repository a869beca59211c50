// Runs one cycle of the Verilated design on the simulator's pins.
#include <cstdint>
#include <cstring>

#include "Vdesign.h"
#include "verilated.h"

// An input has no bits past its width.
template <typename T> static inline void take(T &port, const uint8_t *from, int width) {
    std::memcpy(&port, from, sizeof port);
    if constexpr (sizeof port <= 8) port &= ~uint64_t{0} >> (64 - width);
}

template <typename T> static inline void give(const T &port, uint8_t *to) {
    if constexpr (sizeof port <= 8) {
        const uint64_t word = port;
        std::memcpy(to, &word, sizeof word);
    } else {
        std::memcpy(to, &port, sizeof port);
    }
}

template <typename T> static inline void show(const T &port, uint8_t *to) {
    std::memcpy(to, &port, sizeof port);
}

// Defines `take_inputs`, `give_outputs` and `show_pins`.
#include "pins.h"

struct Model {
    VerilatedContext context;
    Vdesign design{(context.threads(1), &context)};
};

#define EXPORT extern "C" __attribute__((visibility("default")))

EXPORT Model *create() { return new Model; }

EXPORT void destroy(Model *model) {
    Verilated::threadContextp(&model->context);
    delete model;
}

EXPORT void step(Model *model, uint8_t *state, bool observe) {
    Vdesign &design = model->design;
    take_inputs(design, state);
    design.ap_clk = 0;
    design.eval();
    give_outputs(design, state);
    if (observe) show_pins(design, state);
    design.ap_clk = 1;
    design.eval();
}
