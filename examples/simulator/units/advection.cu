#include "field.cuh"

__device__ float advection(const float *x) {
  return 0.5f * term<0>(x) - term<1>(x);
}
