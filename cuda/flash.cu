// Every kernel, as one module. flashd/backends/cuda/compiler.py defines the upper-case macros:
// operation numbers, limits and tile sizes are written once, in Python.
#include "accumulate.cuh"
#include "gather.cuh"
#include "grams.cuh"
#include "moments.cuh"
#include "outputs.cuh"
#include "predict.cuh"
#include "products.cuh"
