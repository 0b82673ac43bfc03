// Copies chosen rows from one frame to another.
#pragma once
#include "pack.cuh"

// A block writes one tile of one column. Spare columns, and rows past the last, become zero.
extern "C" __global__ void __launch_bounds__(TILE) gather(
    const int* rows, const int* chosen, const float* frame, float* into, int columns, int row_count,
    int chosen_count, int into_columns) {
  const int tile = blockIdx.x / into_columns, column = blockIdx.x % into_columns;
  const int at = tile * TILE + threadIdx.x;
  float value = 0;
  if (at < row_count && column < chosen_count) {
    const int row = rows[at];
    value = frame[(size_t(row / TILE) * columns + chosen[column]) * TILE + row % TILE];
  }
  into[size_t(blockIdx.x) * TILE + threadIdx.x] = value;
}

// Row i of `frame` becomes row `rows[i]` of `into`. A block reads one tile of one column.
extern "C" __global__ void __launch_bounds__(TILE) scatter(
    const int* rows, const float* frame, float* into, int columns, int row_count) {
  const int column = blockIdx.x % columns, at = blockIdx.x / columns * TILE + threadIdx.x;
  if (at >= row_count) return;
  const int row = rows[at];
  into[(size_t(row / TILE) * columns + column) * TILE + row % TILE] =
      frame[size_t(blockIdx.x) * TILE + threadIdx.x];
}
