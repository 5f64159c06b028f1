// anydev-msl 1 217
// options:
#line 1 "<command line>"
#line 1 "source"
#include <metal_stdlib>
kernel void add(device uint* y [[buffer(0)]], constant uint& amount [[buffer(1)]], uint i [[thread_position_in_grid]]) { y[i] += amount; }
