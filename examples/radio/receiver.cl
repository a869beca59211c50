// An FM receiver between an ADC and a DMA engine: a mixer, a decimating filter and a demodulator.
// It takes a sample in each cycle, and has no port but its two streams.
#pragma OPENCL EXTENSION cl_intel_channels : enable

enum { TAPS = 16, DECIMATION = 4, PACKET = 64 };

// The carrier, in 2^-32 of the sample rate: 3/16 of it.
#ifndef CARRIER
#define CARRIER 0x30000000u
#endif

typedef struct {
    short tdata;
    bool tlast;
} audio;

channel short adc __attribute__((io("adc")));
channel short2 mixed;
channel short2 baseband;
channel audio dma __attribute__((io("dma")));

constant short COSINE[32] = {
    16384,  16069,  15137,  13623,  11585,  9102,  6270,  3196,  0, -3196, -6270, -9102, -11585, -13623, -15137, -16069,
    -16384, -16069, -15137, -13623, -11585, -9102, -6270, -3196, 0, 3196,  6270,  9102,  11585,  13623,  15137,  16069,
};
// A Hamming window, which adds up to 2^15.
constant short LOW_PASS[TAPS] = {320, 480, 931, 1591, 2352, 3085, 3656, 3969, 3969, 3656, 3085, 2352, 1591, 931, 480, 320};

__attribute__((autorun)) kernel void mixer() {
    for (uint phase = 0;; phase += CARRIER) {
        int sample = read_channel_intel(adc);
        uint step = phase >> 27;
        int2 product = sample * (int2)(COSINE[step], COSINE[(step + 8) % 32]);
        write_channel_intel(mixed, convert_short2(product >> 15));
    }
}

__attribute__((autorun)) kernel void filter() {
    short2 history[TAPS] = {0};
    for (uint count = 0;; count++) {
        #pragma unroll
        for (int i = TAPS - 1; i > 0; i--) history[i] = history[i - 1];
        history[0] = read_channel_intel(mixed);
        int2 sum = 0;
        #pragma unroll
        for (int i = 0; i < TAPS; i++) sum += convert_int2(history[i]) * (int)LOW_PASS[i];
        if (count % DECIMATION == DECIMATION - 1) write_channel_intel(baseband, convert_short2(sum >> 15));
    }
}

// The angle from each sample to the next, with half a turn as 2^15.
__attribute__((autorun)) kernel void demodulator() {
    int2 last = 0;
    for (uint count = 0;; count++) {
        int2 now = convert_int2(read_channel_intel(baseband));
        float turn = atan2((float)(now.y * last.x - now.x * last.y), (float)(now.x * last.x + now.y * last.y));
        last = now;
        write_channel_intel(dma, (audio){(short)(turn * (32767 / M_PI_F)), count % PACKET == PACKET - 1});
    }
}
