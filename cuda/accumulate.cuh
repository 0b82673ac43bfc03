// The second half of every reduction: float32 results of single tiles, combined in float64.
#pragma once
#include "pack.cuh"

// Folds partials[tile][entry] into totals[entry]. The first `maxima` entries are maxima and the
// rest sums. Tiles are taken strictly in order, so the bits do not depend on how the host cut
// them into launches.
extern "C" __global__ void accumulate(
    const float* partials, double* totals, long long entries, long long maxima, int tiles,
    int fresh) {
  const long long entry = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (entry >= entries) return;
  const float* own = partials + entry;
  if (entry >= maxima) {
    double total = fresh ? 0 : totals[entry];
    _Pragma("unroll 32") for (int tile = 0; tile < tiles; ++tile) total += own[tile * entries];
    totals[entry] = total;
  } else {
    float most = fresh ? -INFINITY : totals[entry];
    _Pragma("unroll 32") for (int tile = 0; tile < tiles; ++tile)
      most = fmaxf(most, own[tile * entries]);
    totals[entry] = most;
  }
}
