// Nested uniform loops over structures, with a running minimum.
kernel void nearest(global const float4 *points, constant float4 *centres, global float *distances, int count) {
    float4 point = points[get_global_id(0)];
    float best = INFINITY;
    for (int i = 0; i < count; i++) {
        float4 apart = point - centres[i];
        if (dot(apart, apart) < best)
            best = dot(apart, apart);
    }
    distances[get_global_id(0)] = sqrt(best);
}
