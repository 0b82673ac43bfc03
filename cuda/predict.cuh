// Runs a model's steps in float64. Step i defines the variable after those before it.
//
// A block is one warp, and takes one tile of rows through every step. A lane reads only those rows
// of `variables` that it wrote itself.
#pragma once
#include "interpreter.cuh"

using Doubles = Pack<double, PREDICT_TILE / kWarp>;

// Runs programs `first:last` of the code. Their outputs become the columns of `own` from `at` on.
INLINE void run_steps(const int2* words, const int* starts, const double* constants, int first,
                      int last, double* own, int at) {
  __shared__ Steps<double> steps;
  for (int step = first; step < last; ++step, ++at) {
    const Code code = {words, constants, starts[step], starts[step + 1]};
    interpret<Doubles, PREDICT_TILE>(code, own, steps).store(own + at * PREDICT_TILE);
  }
}

// Each of `features` points at a column's first row in this launch.
extern "C" __global__ void __launch_bounds__(kWarp) predict(
    const int2* words, const int* starts, const double* constants, const double* const* features,
    double* variables, double* predictions, int feature_count, int step_count) {
  const size_t row = size_t(blockIdx.x) * PREDICT_TILE + Doubles::first_row();
  const int columns = feature_count + step_count;
  double* own = variables + size_t(blockIdx.x) * columns * PREDICT_TILE + Doubles::first_row();
  for (int feature = 0; feature < feature_count; ++feature)
    Doubles::load(features[feature] + row).store(own + feature * PREDICT_TILE);
  run_steps(words, starts, constants, 0, step_count, own, feature_count);
  Doubles::load(own + (columns - 1) * PREDICT_TILE).store(predictions + row);
}
