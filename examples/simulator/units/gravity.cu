#include "field.cuh"

__device__ float gravity(const float *x) {
  return 0.5f * term<6>(x) - term<7>(x);
}
