// The primitives that need more than an operator. flashd/programs/primitives.py defines them.
#pragma once
#include "pack.cuh"

// Within 2 units in the last place, but 0 once the divisor passes 2^126. It takes three
// instructions a row, and a correctly rounded quotient takes about ten.
INLINE float divide(float a, float b) { return __fdividef(a, b + float(TINY)); }
INLINE double divide(double a, double b) { return a / (b + TINY); }

// sin(x + phase * pi), within 3e-7. The library's sine carries a slow path for huge angles, and
// the hardware's has no correct digits near zero.
INLINE float sinusoid(float x, float phase) {
  constexpr double kPi = 3.14159265358979323846;
  constexpr float kRound = 12582912;  // adding 1.5 * 2^23 leaves a whole number in the low bits
  const float rounded = fmaf(x, float(1 / kPi), phase) + kRound;
  const float half_turns = rounded - kRound - phase;
  float angle = fmaf(half_turns, -float(kPi), x);
  angle = fmaf(half_turns, float(float(kPi) - kPi), angle);
  const float square = angle * angle;
  float series = -1.f / 39916800;
  series = fmaf(series, square, 1.f / 362880);
  series = fmaf(series, square, -1.f / 5040);
  series = fmaf(series, square, 1.f / 120);
  series = fmaf(series, square, -1.f / 6);
  const float unsigned_sine = fmaf(angle * square, series, angle);
  const unsigned bits = __float_as_uint(unsigned_sine) ^ __float_as_uint(rounded) << 31;
  return fabsf(x) < float(ANGLE_LIMIT) ? __uint_as_float(bits) : NAN;
}

INLINE float sine(float x) { return sinusoid(x, 0); }
INLINE float cosine(float x) { return sinusoid(x, 0.5f); }
INLINE double sine(double x) { return sin(x); }
INLINE double cosine(double x) { return cos(x); }

// A long and rare primitive is compiled once, and not for each row that a thread holds.
template <class T, class F>
__device__ __noinline__ T out_of_line(F f, T a, T b) { return f(a, b); }
#define OUT_OF_LINE(result) out_of_line<T>([](T a, T b) { return T(result); }, a, b)

template <class T>
INLINE T clamp(T x, T low, T high) { return fmin(fmax(x, low), high); }
