// Sums of products between two sets of columns: a matrix product, one tile at a time.
#pragma once
#include "pack.cuh"

// A block forms a square patch of products. Each thread forms kOwn by kOwn of them, from rows that
// the block brings into shared memory kDepth at a time.
constexpr int kOwn = 8, kSide = PATCH / kOwn, kDepth = 32;
constexpr int kRuns = kDepth / 4;
using Panel = float4[PATCH][kRuns + 1];  // the odd length spreads a warp's reads over the banks

// Columns past `count` read as the last one. Their products are never stored.
INLINE void fill(Panel& panel, const float* columns, int first, int count, int row) {
  UNROLLED for (int pass = 0; pass < PATCH * kRuns / (kSide * kSide); ++pass) {
    const int at = pass * kSide * kSide + threadIdx.x, column = min(first + at / kRuns, count - 1);
    const float4* runs = reinterpret_cast<const float4*>(columns + column * TILE + row);
    panel[at / kRuns][at % kRuns] = runs[at % kRuns];
  }
}

// Writes partials[tile][left][right]. The left columns come first in `frame`, and the right ones
// last; when they are the same columns, only one of each pair of mirrored patches is computed.
extern "C" __global__ void __launch_bounds__(kSide * kSide) products(
    const float* frame, float* partials, int columns, int lefts, int rights) {
  __shared__ Panel left, right;
  const bool symmetric = lefts == columns;
  const int top = blockIdx.y * PATCH, side = blockIdx.x * PATCH;
  if (symmetric && side > top) return;
  const int down = threadIdx.x / kSide, across = threadIdx.x % kSide;
  const float* tile = frame + size_t(blockIdx.z) * columns * TILE;

  float sums[kOwn][kOwn] = {};
  for (int row = 0; row < TILE; row += kDepth) {
    __syncthreads();
    fill(left, tile, top, lefts, row);
    fill(right, tile + (columns - rights) * TILE, side, rights, row);
    __syncthreads();
    _Pragma("unroll 1") for (int run = 0; run < kRuns; ++run) {
      float4 b[kOwn];
      UNROLLED for (int j = 0; j < kOwn; ++j) b[j] = right[across + j * kSide][run];
      UNROLLED for (int i = 0; i < kOwn; ++i) {
        const float4 a = left[down + i * kSide][run];
        // Four products are summed apart, which cuts the rounding error of a long float32 sum.
        UNROLLED for (int j = 0; j < kOwn; ++j)
          sums[i][j] += fmaf(a.w, b[j].w, fmaf(a.z, b[j].z, fmaf(a.y, b[j].y, a.x * b[j].x)));
      }
    }
  }

  float* into = partials + size_t(blockIdx.z) * lefts * rights;
  UNROLLED for (int i = 0; i < kOwn; ++i)
    UNROLLED for (int j = 0; j < kOwn; ++j) {
      const size_t l = top + down + i * kSide, r = side + across + j * kSide;
      if (l >= lefts || r >= rights) continue;
      into[l * rights + r] = sums[i][j];
      if (symmetric && side < top) into[r * rights + l] = sums[i][j];
    }
}
