// The rows that one thread holds in registers, and their place in memory.
//
// A frame is stored as [tile][column][row], and a warp covers one tile. Lanes take 16 bytes in
// turn, so each load instruction reads 512 adjacent bytes.
#pragma once

#define INLINE __device__ __forceinline__
#define UNROLLED _Pragma("unroll")

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = ~0u;

INLINE int lane() { return threadIdx.x % kWarp; }

// The shuffle tells the compiler that all lanes agree, which spares branches their reconvergence.
INLINE int warp() { return __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0); }

template <class T, int N>
struct Pack {
  using Value = T;
  static constexpr int kRows = N;
  static constexpr int kRun = N * sizeof(T) < 16 ? N : 16 / sizeof(T);  // adjacent rows
  struct alignas(kRun * sizeof(T)) Run { T at[kRun]; };

  T at[N];

  static INLINE int first_row() { return lane() * kRun; }  // of the tile, for this lane

  static INLINE Pack all(T value) {
    Pack pack;
    UNROLLED for (int i = 0; i < N; ++i) pack.at[i] = value;
    return pack;
  }

  // `own` points at this lane's first row of a column.
  static INLINE Pack load(const T* own) {
    Pack pack;
    UNROLLED for (int run = 0; run < N / kRun; ++run) {
      const Run loaded = reinterpret_cast<const Run*>(own)[run * kWarp];
      UNROLLED for (int i = 0; i < kRun; ++i) pack.at[run * kRun + i] = loaded.at[i];
    }
    return pack;
  }

  INLINE void store(T* own) const {
    UNROLLED for (int run = 0; run < N / kRun; ++run) {
      Run stored;
      UNROLLED for (int i = 0; i < kRun; ++i) stored.at[i] = at[run * kRun + i];
      reinterpret_cast<Run*>(own)[run * kWarp] = stored;
    }
  }

  template <class F>
  INLINE void apply(F f) {
    UNROLLED for (int i = 0; i < N; ++i) at[i] = f(at[i]);
  }

  template <class F>
  INLINE void apply(const Pack& other, F f) {
    UNROLLED for (int i = 0; i < N; ++i) at[i] = f(at[i], other.at[i]);
  }

  // The `+ 0` makes this one instruction a row; the compiler turns a plain copy into two.
  INLINE Pack copy() const {
    Pack pack = *this;
    pack.apply([](T value) { return value + 0; });
    return pack;
  }

  // A bit for each of this lane's rows that lies outside the tile's rows [start, stop).
  static INLINE unsigned outside(int start, int stop) {
    if (start <= 0 && stop >= N * kWarp) return 0;
    unsigned bits = 0;
    _Pragma("unroll 1") for (int i = 0; i < N; ++i) {
      const int row = first_row() + i / kRun * kRun * kWarp + i % kRun;
      bits |= unsigned(row < start || row >= stop) << i;
    }
    return bits;
  }

  INLINE void mask(unsigned bits, T value) {
    if (bits == 0) return;
    UNROLLED for (int i = 0; i < N; ++i)
      if (bits >> i & 1) at[i] = value;
  }
};

using Rows = Pack<float, TILE / kWarp>;

// This lane's first row of column 0 in a tile.
template <class T>
INLINE T* own_rows(T* frame, int columns, int tile) {
  return frame + size_t(tile) * columns * TILE + Rows::first_row();
}
