// Shares a batch of programs among the warps of a block.
//
// A block stays on one tile (blockIdx.y) and runs one group of programs (blockIdx.x) over it, so
// that after the first few programs every operand comes from the L1 cache. A warp takes the next
// program whenever it is free; which warp runs a program has no effect on the result.
#pragma once
#include "interpreter.cuh"

constexpr int kBatchThreads = BATCH_WARPS * kWarp;

// Calls `body(program, run)`, where `run(own)` gives that program's outputs.
template <class Body>
INLINE void for_each_program(const int2* words, const int* starts, int programs, Body body) {
  __shared__ Steps<float> steps[BATCH_WARPS];
  __shared__ int next;
  Steps<float>& own_steps = steps[warp()];
  const int group = (programs + gridDim.x - 1) / gridDim.x;
  const int end = min(programs, int(blockIdx.x + 1) * group);
  if (threadIdx.x == 0) next = blockIdx.x * group;
  __syncthreads();
  for (;;) {
    const int program = __shfl_sync(kAllLanes, lane() ? 0 : atomicAdd(&next, 1), 0);
    if (program >= end) return;
    const Code code = {words, nullptr, starts[program], starts[program + 1]};
    body(program, [&](const float* own) {
      return interpret<Rows, TILE>(code, own, own_steps);
    });
  }
}
