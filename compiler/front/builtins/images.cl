// Reading and writing images of any shape. The front end calls these from `read_image` and its like.
#include "builtin.h"

// As `CpuImage` in the manifest's crate.
typedef struct {
    global uchar *pixels;
    ulong width, height, depth, array_size, row_pitch, slice_pitch;
    uint pixel_bytes, order, type, unused;
} Image;

float __gatecl_half_to_float(ushort bits);
ushort __gatecl_float_to_half(float value, int rounding);

#define ADDRESSING 0xe

// For each channel in memory, from the lowest hex digit: 1 more than the component that it holds.
HELPER uint components(uint order) {
    return order == CLK_RGBA ? 0x4321 : order == CLK_BGRA ? 0x4123 : order == CLK_ARGB ? 0x3214
         : order == CLK_RG ? 0x21 : order == CLK_RA ? 0x41 : order == CLK_A ? 0x4 : 0x1;
}

HELPER bool is_integer(uint type) { return type >= CLK_SIGNED_INT8 && type <= CLK_UNSIGNED_INT32; }

HELPER bool is_signed(uint type) {
    return type == CLK_SNORM_INT8 || type == CLK_SNORM_INT16 || (type >= CLK_SIGNED_INT8 && type <= CLK_SIGNED_INT32);
}

HELPER uint channel_bytes(constant Image *image) { return image->pixel_bytes / ((35 - clz(components(image->order))) / 4); }

// The largest integer that a channel holds.
HELPER uint largest(uint type, uint bytes) { return UINT_MAX >> (32 - 8 * bytes + is_signed(type)); }

// An array's layer is z, whatever its dimensions.
HELPER global uchar *address(constant Image *image, int3 at) {
    return image->pixels + (size_t)at.x * image->pixel_bytes + at.y * image->row_pitch + at.z * image->slice_pitch;
}

HELPER int3 extent(constant Image *image) {
    return max((int3)((int)image->width, (int)image->height, (int)(image->depth | image->array_size)), 1);
}

HELPER uint decode(uint type, uint bytes, uint raw) {
    int number = is_signed(type) ? (int)(raw << (32 - 8 * bytes)) >> (32 - 8 * bytes) : raw;
    if (is_integer(type) || type == CLK_FLOAT)
        return number;
    return as_uint(type == CLK_HALF_FLOAT ? __gatecl_half_to_float(raw) : fmax(number / (float)largest(type, bytes), -1.0f));
}

HELPER uint encode(uint type, uint bytes, uint value) {
    uint most = largest(type, bytes);
    if (type == CLK_FLOAT || type == CLK_HALF_FLOAT)
        return type == CLK_FLOAT ? value : __gatecl_float_to_half(as_float(value), 0);
    if (is_integer(type))
        return is_signed(type) ? clamp((int)value, (int)~most, (int)most) : min(value, most);
    return clamp(convert_int_sat_rte(as_float(value) * most), is_signed(type) ? (int)~most : 0, (int)most);
}

// The border's colour is that of a pixel whose channels are all 0.
HELPER uint4 pixel(constant Image *image, uint sampler, int3 at) {
    int3 size = extent(image);
    if ((sampler & ADDRESSING) == CLK_ADDRESS_REPEAT)
        at += (at < 0 ? size : 0) - (at >= size ? size : 0);
    int3 inside = clamp(at, 0, size - 1);
    bool is_border = (sampler & ADDRESSING) == CLK_ADDRESS_CLAMP && any(inside != at);
    uint bytes = channel_bytes(image);
    uint4 colour = (uint4)(0, 0, 0, is_integer(image->type) ? 1 : as_uint(1.0f));
    global uchar *from = address(image, inside);
    for (uint left = components(image->order); left; left >>= 4, from += bytes) {
        uint raw = bytes == 1 ? *from : bytes == 2 ? *(global ushort *)from : *(global uint *)from;
        colour[(left & 0xf) - 1] = is_border ? 0 : decode(image->type, bytes, raw);
    }
    return image->order == CLK_INTENSITY ? colour.xxxx : image->order == CLK_LUMINANCE ? colour.xxxw : colour;
}

HELPER int layer(constant Image *image, int index) { return clamp(index, 0, extent(image).z - 1); }

uint4 __gatecl_read_pixel(constant Image *image, uint sampler, int3 at, uint dimensions) {
    return pixel(image, sampler, dimensions == 3 ? at : (int3)(at.xy, layer(image, at.z)));
}

uint4 __gatecl_sample(constant Image *image, uint sampler, float3 at, uint dimensions) {
    float3 place = (sampler & ADDRESSING) == CLK_ADDRESS_REPEAT            ? at - floor(at)
                 : (sampler & ADDRESSING) == CLK_ADDRESS_MIRRORED_REPEAT ? fabs(at - 2 * rint(0.5f * at))
                                                                         : at;
    bool blends = sampler & CLK_FILTER_LINEAR;
    place *= sampler & CLK_NORMALIZED_COORDS_TRUE ? convert_float3(extent(image)) : 1;
    place -= blends ? 0.5f : 0;
    int3 is_spatial = (int3)(0, 1, 2) < (int)dimensions;
    int3 first = convert_int3(clamp(floor(place), -0x1p30f, 0x1p30f));
    first = is_spatial ? first : (int3)(0, 0, layer(image, convert_int_sat_rte(at.z)));
    float3 beyond = is_spatial ? place - floor(place) : 0;
    float4 sum = 0;
    for (int corner = 0; corner < 1 << dimensions; corner++) {
        int3 step = (int3)corner >> (int3)(0, 1, 2) & 1;
        uint4 colour = pixel(image, sampler, first + step);
        if (!blends)
            return colour;
        float3 weight = step != 0 ? beyond : 1 - beyond;
        sum += weight.x * weight.y * weight.z * as_float4(colour);
    }
    return as_uint4(sum);
}

void __gatecl_write_pixel(constant Image *image, int3 at, uint4 colour) {
    if (any(at < 0 | at >= extent(image)))
        return;
    uint bytes = channel_bytes(image);
    global uchar *to = address(image, at);
    for (uint left = components(image->order); left; left >>= 4, to += bytes) {
        uint raw = encode(image->type, bytes, colour[(left & 0xf) - 1]);
        if (bytes == 1)
            *to = raw;
        else if (bytes == 2)
            *(global ushort *)to = raw;
        else
            *(global uint *)to = raw;
    }
}

// Width, height, depth, 0, array size, channel order, channel type, 0.
int8 __gatecl_describe_image(constant Image *image) {
    return (int8)((int)image->width, (int)image->height, (int)image->depth, 0, (int)image->array_size, (int)image->order, (int)image->type, 0);
}
