// Runs routines in float64, and sums the products of their results. flashd/backends/precise.py
// says what a routine is.
#pragma once
#include "predict.cuh"

struct Trial {
  int first, last;  // its steps
  int parameters, results;
};

// A block is one warp, and runs one trial (blockIdx.x) on one tile (blockIdx.y). It writes
// partials[tile][trial][result][result]. The frame's columns lie `pitch` values apart.
extern "C" __global__ void __launch_bounds__(kWarp) grams(
    const int2* words, const int* starts, const double* constants, const Trial* trials,
    const double* values, const double* frame, double* variables, double* partials, int columns,
    int pitch, int rows, int first_tile, int most_parameters, int most_variables,
    int most_results) {
  const Trial trial = trials[blockIdx.x];
  const size_t block = size_t(blockIdx.y) * gridDim.x + blockIdx.x;
  const int first_row = (first_tile + blockIdx.y) * PREDICT_TILE;
  double* own = variables + block * most_variables * PREDICT_TILE + Doubles::first_row();
  frame += first_row + Doubles::first_row();
  for (int column = 0; column < columns; ++column)
    Doubles::load(frame + size_t(column) * pitch).store(own + column * PREDICT_TILE);
  values += size_t(blockIdx.x) * most_parameters;
  for (int parameter = 0; parameter < trial.parameters; ++parameter)
    Doubles::all(values[parameter]).store(own + (columns + parameter) * PREDICT_TILE);
  run_steps(words, starts, constants, trial.first, trial.last, own, columns + trial.parameters);

  own += (columns + trial.parameters + trial.last - trial.first - trial.results) * PREDICT_TILE;
  const unsigned padding = Doubles::outside(0, rows - first_row);
  double* into = partials + block * most_results * most_results;
  for (int i = 0; i < most_results; ++i)
    for (int j = 0; j <= i; ++j) {
      double sum = 0;
      if (i < trial.results) {
        Doubles products = Doubles::load(own + i * PREDICT_TILE);
        products.apply(Doubles::load(own + j * PREDICT_TILE),
                       [](double a, double b) { return a * b; });
        products.mask(padding, 0);
        UNROLLED for (int row = 0; row < Doubles::kRows; ++row) sum += products.at[row];
        UNROLLED for (int flip = kWarp / 2; flip > 0; flip /= 2)
          sum += __shfl_xor_sync(kAllLanes, sum, flip);
      }
      if (lane() == 0) into[i * most_results + j] = into[j * most_results + i] = sum;
    }
}

// Adds partials[tile][entry] to totals[entry], strictly in order, as `accumulate` does.
extern "C" __global__ void accumulate_grams(
    const double* partials, double* totals, long long entries, int tiles, int fresh) {
  const long long entry = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (entry >= entries) return;
  double total = fresh ? 0 : totals[entry];
  for (int tile = 0; tile < tiles; ++tile) total += partials[tile * entries + entry];
  totals[entry] = total;
}
