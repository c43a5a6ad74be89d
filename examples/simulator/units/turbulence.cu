#include "field.cuh"

__device__ float turbulence(const float *x) {
  return 0.5f * term<12>(x) - term<13>(x);
}
