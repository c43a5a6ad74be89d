#include "field.cuh"

__device__ float viscosity(const float *x) {
  return 0.5f * term<21>(x) + term<22>(x) - term<23>(x);
}
