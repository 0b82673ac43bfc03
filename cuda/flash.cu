// Every kernel, as one module. flashd/backends/cuda/generated.py writes the first header, since
// the primitives, limits and tile sizes are written once, in Python.
#include "generated.cuh"

#include "accumulate.cuh"
#include "gather.cuh"
#include "grams.cuh"
#include "moments.cuh"
#include "outputs.cuh"
#include "predict.cuh"
#include "products.cuh"
