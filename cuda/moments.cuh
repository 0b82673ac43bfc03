// Scores programs. Their outputs never leave the registers: each warp reduces its own.
#pragma once
#include "batch.cuh"

// Each program's output on the first row of its window. A warp runs one program.
extern "C" __global__ void __launch_bounds__(kBatchThreads) first_outputs(
    const int2* words, const int* starts, const int2* windows, const float* frame, double* shifts,
    int columns, int programs, int window_step) {
  __shared__ Steps<float> steps[BATCH_WARPS];
  const int own_warp = warp(), program = blockIdx.x * (blockDim.x / kWarp) + own_warp;
  if (program >= programs) return;
  const int row = windows[program * window_step].x;
  const float* own = frame + size_t(row / TILE) * columns * TILE + row % TILE;
  const Code code = {words, nullptr, starts[program], starts[program + 1]};
  shifts[program] = interpret<Pack<float, 1>, TILE>(code, own, steps[own_warp]).at[0];
}

template <class Combine>
INLINE float reduce_lanes(float value, Combine combine) {
  UNROLLED for (int bit = 4; bit >= 0; --bit)
    value = combine(value, __shfl_xor_sync(kAllLanes, value, 1 << bit));
  return value;
}

// Combines all the rows of a tile, always in the same order.
template <class Combine>
INLINE float reduce(const Rows& rows, Combine combine) {
  float value = rows.at[0];
  UNROLLED for (int i = 1; i < Rows::kRows; ++i) value = combine(value, rows.at[i]);
  return reduce_lanes(value, combine);
}

INLINE float dot(const Rows& a, const Rows& b) {
  float sum = 0;
  UNROLLED for (int i = 0; i < Rows::kRows; ++i) sum = fmaf(a.at[i], b.at[i], sum);
  return reduce_lanes(sum, [](float x, float y) { return x + y; });
}

// Writes partials[tile][field][program]. The fields are -low and high if they are wanted, absolute
// if it is, then total, square and a cross for each target.
extern "C" __global__ void __launch_bounds__(kBatchThreads, 1) moments(
    const int2* words, const int* starts, const int2* windows, const float* frame,
    const double* shifts, const int* targets, float* partials, int columns, int programs,
    int window_step, int first_tile, int target_count, int weight, int absolute, int extremes) {
  const int fields = 2 + target_count + absolute + 2 * extremes;
  float* own_partials = partials + size_t(blockIdx.y) * fields * programs;
  const auto sum = [](float a, float b) { return a + b; };
  const auto times = [](float a, float b) { return a * b; };

  for_each_program(words, starts, programs, [&](int program, auto run) {
    // Tiles count from the start of the program's own window. One past its end is wholly masked.
    const int2 window = windows[program * window_step];
    const int tile = window.x / TILE + first_tile + blockIdx.y;
    const unsigned outside = Rows::outside(window.x - tile * TILE, window.y - tile * TILE);
    const float* own = own_rows(frame, columns, min(tile, (window.y - 1) / TILE));
    const float shift = shifts[program];
    const auto column = [&](int number) {
      Rows values = Rows::load(own + number * TILE);
      values.mask(outside, 0);
      return values;
    };
    Rows outputs = run(own);

    float* field = own_partials + program;
    const auto write = [&](float value) {  // every lane has the same
      *field = value;
      field += programs;
    };
    outputs.mask(outside, shift);
    if (extremes) {
      write(-reduce(outputs, [](float a, float b) { return fminf(a, b); }));
      write(reduce(outputs, [](float a, float b) { return fmaxf(a, b); }));
    }
    if (absolute) {
      Rows errors = column(targets[0]);
      errors.apply(outputs, [](float target, float output) { return fabsf(output - target); });
      if (weight >= 0) errors.apply(column(weight), times);
      errors.mask(outside, 0);
      write(reduce(errors, sum));
    }
    outputs.apply([=](float output) { return output - shift; });
    Rows weighted = outputs;
    if (weight >= 0) weighted.apply(column(weight), times);
    write(reduce(weighted, sum));
    write(dot(weighted, outputs));
    _Pragma("unroll 1") for (int target = 0; target < target_count; ++target)
      write(dot(weighted, column(targets[target])));
  });
}
