#include "field.cuh"

__device__ float gravity(const float *x) {
  return 0.5f * term<9>(x) + term<10>(x) - term<11>(x);
}
