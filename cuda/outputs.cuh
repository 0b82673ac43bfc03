// Stores programs' outputs as columns of a frame, which may be the frame that they read.
#pragma once
#include "batch.cuh"

// Tile `first_tile + i` of `frame` gives tile `into_tile + i` of `into`, and program p gives column
// `into_column + p`. Rows outside [start, stop) become zero. With a weight, outputs are multiplied
// by its root: a product of two of them then carries the weight once.
extern "C" __global__ void __launch_bounds__(kBatchThreads, 1) outputs(
    const int2* words, const int* starts, const float* frame, float* into, int columns,
    int programs, int first_tile, int start, int stop, int weight, int into_columns,
    int into_column, int into_tile) {
  const int tile = first_tile + blockIdx.y;
  const float* own = own_rows(frame, columns, tile);
  float* own_into = own_rows(into, into_columns, into_tile + blockIdx.y);
  const unsigned outside = Rows::outside(start - tile * TILE, stop - tile * TILE);
  for_each_program(words, starts, programs, [&](int program, auto run) {
    Rows values = run(own);
    if (weight >= 0)
      values.apply(Rows::load(own + weight * TILE), [](float v, float w) { return v * sqrtf(w); });
    values.mask(outside, 0);
    values.store(own_into + (into_column + program) * TILE);
  });
}
