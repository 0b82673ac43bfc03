// A warp runs one program on one tile. flashd/backends/code.py describes the instructions.
//
// Every lane takes the same branch, and one branch serves all of a lane's rows. An instruction's
// case names its operation, the operand's source and the stack slot, so the accumulator and the
// first slots are fixed registers, and nothing is copied to reach them.
#pragma once
#include "pack.cuh"
#include "primitives.cuh"

// A fourth slot takes at least 47 nodes to reach. It and those after it are in local memory.
constexpr int kRegisterSlots = 3;

enum Source { kColumn, kConstant, kSlot, kDeepSlot = kSlot + kRegisterSlots, kSources };
// Operations that take an operand. A push is one operation for each slot.
enum Binary {
  kLoad, kArithmetic, kPush = kArithmetic + BINARY_COUNT, kDeepPush = kPush + kRegisterSlots,
  kBinaries
};

// Cases are numbered closely, so that the compiler makes one jump table.
__host__ __device__ constexpr int binary_case(int binary, int source) {
  return source * kBinaries + binary;
}
__host__ __device__ constexpr int unary_case(int place) { return kSources * kBinaries + place; }
// Nothing is ever loaded from the stack, which leaves these two numbers free.
constexpr int kFetchCase = binary_case(kLoad, kSlot), kEndCase = binary_case(kLoad, kSlot + 1);

template <class T>
struct alignas(2 * sizeof(T)) Step {
  int which;
  union {
    unsigned offset;  // of the column, in bytes
    T constant;
  };
};

// A warp's next steps. Its lanes fetch and decode one each, and the one after those fetches more.
template <class T>
using Steps = Step<T>[kWarp + 2];

struct Code {
  const int2* words;
  const double* constants;  // only for float64: a float32 constant is in its word
  int first, last;
};

#define DECODE_UNARY(place, number, result) if (op == number) step.which = unary_case(place);
#define DECODE_BINARY(place, number, source, ...) \
  if (op == number) step.which = binary_case(kArithmetic + place, source);

template <class T, int kTile>
INLINE Step<T> decode(const Code& code, int at) {
  Step<T> step;
  step.which = kEndCase;
  step.offset = 0;
  if (at >= code.last) return step;
  const int2 word = code.words[at];
  const int op = word.x % FROM_CONSTANT, slot = min(word.x >> SLOT_SHIFT, kRegisterSlots);
  const int leaf = word.x & FROM_CONSTANT ? kConstant : kColumn;
  const int source = word.x & FROM_STACK ? kSlot + slot : leaf;
  if (op == OP_LOAD) step.which = binary_case(kLoad, source);
  if (op == OP_PUSH) step.which = binary_case(kPush + slot, source);
  FOR_EACH_UNARY(DECODE_UNARY)
  FOR_EACH_BINARY(DECODE_BINARY, source, )
  if (source != kConstant) step.offset = word.y * (kTile * sizeof(T));
  else if constexpr (sizeof(T) == 4) step.constant = __int_as_float(word.y);
  else step.constant = code.constants[at];
  return step;
}

#define UNARY(place, number, result) \
  case unary_case(place): top.apply([](T a) { [[maybe_unused]] const T b = 0; return result; }); continue;

#define BINARY(place, number, source, operand, in_top, in_operand, result) \
  case binary_case(kArithmetic + place, source):                           \
    top.apply(operand, [](T in_top, T in_operand) { return result; });     \
    continue;

#define ARITHMETIC(source, operand) FOR_EACH_BINARY(BINARY, source, operand)

#define LEAF(source, operand)                                                          \
  case binary_case(kLoad, source): top = operand; continue;                            \
  case binary_case(kPush + 0, source): slot0 = top.copy(); top = operand; continue;           \
  case binary_case(kPush + 1, source): slot1 = top.copy(); top = operand; continue;           \
  case binary_case(kPush + 2, source): slot2 = top.copy(); top = operand; continue;           \
  case binary_case(kDeepPush, source): deep[depth++] = top; top = operand; continue;

// `own` points at this lane's first row of column 0, and columns lie `kTile` values apart.
template <class P, int kTile, class T = typename P::Value>
INLINE P interpret(const Code& code, const T* own, Steps<T>& steps) {
  P top, slot0, slot1, slot2, deep[MAX_SLOTS - kRegisterSlots];
  int depth = 0, at = code.first;
  const Step<T>* ahead = steps;
  for (Step<T> next = {kFetchCase};;) {
    const Step<T> step = next;
    next = *++ahead;  // on its way while this step runs
    const auto column = [&] { return P::load((const T*)((const char*)own + step.offset)); };
    switch (step.which) {
      case kFetchCase:
        __syncwarp();
        steps[lane()] = decode<T, kTile>(code, at + lane());
        if (lane() == 0) steps[kWarp].which = kFetchCase;
        __syncwarp();
        at += kWarp;
        next = *(ahead = steps);
        continue;
      case kEndCase: return top;
      LEAF(kColumn, column())
      ARITHMETIC(kColumn, column())
      // Without the `+ 0` the compiler fills 16 registers with the constant before every step.
      LEAF(kConstant, P::all(step.constant + 0))
      ARITHMETIC(kConstant, P::all(step.constant))
      ARITHMETIC(kSlot + 0, slot0)
      ARITHMETIC(kSlot + 1, slot1)
      ARITHMETIC(kSlot + 2, slot2)
      ARITHMETIC(kDeepSlot, deep[--depth])
      FOR_EACH_UNARY(UNARY)
      default: __builtin_unreachable();
    }
  }
}
