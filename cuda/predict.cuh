// Runs a model's steps in float64. Step i defines the variable after those before it.
#pragma once
#include "interpreter.cuh"

using Doubles = Pack<double, PREDICT_TILE / kWarp>;

// A block is one warp, and takes one tile of features[feature][row] through every step. A lane
// reads only those rows of `variables` that it wrote itself.
extern "C" __global__ void __launch_bounds__(kWarp) predict(
    const int2* words, const int* starts, const double* constants, const double* features,
    double* variables, double* predictions, int feature_count, int step_count) {
  __shared__ Steps<double> steps;
  const size_t rows = size_t(gridDim.x) * PREDICT_TILE;
  const size_t row = size_t(blockIdx.x) * PREDICT_TILE + Doubles::first_row();
  const size_t tile_values = size_t(feature_count + step_count) * PREDICT_TILE;
  double* own = variables + blockIdx.x * tile_values + Doubles::first_row();
  for (int feature = 0; feature < feature_count; ++feature)
    Doubles::load(features + feature * rows + row).store(own + feature * PREDICT_TILE);
  for (int step = 0; step < step_count; ++step) {
    const Code code = {words, constants, starts[step], starts[step + 1]};
    const Doubles values = interpret<Doubles, PREDICT_TILE>(code, own, steps);
    const bool last = step + 1 == step_count;
    values.store(last ? predictions + row : own + (feature_count + step) * PREDICT_TILE);
  }
}
