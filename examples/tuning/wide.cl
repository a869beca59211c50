// The count is a multiple of 16.
kernel void dot_product(global const float *a, global const float *b, global float *result, uint n) {
    float16 sums = 0;
    for (uint i = 0; i < n / 16; i++)
        sums += vload16(i, a) * vload16(i, b);
    float4 rest = sums.s0123 + sums.s4567 + sums.s89ab + sums.scdef;
    *result = rest.x + rest.y + rest.z + rest.w;
}
