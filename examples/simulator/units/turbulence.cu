#include "field.cuh"

__device__ float turbulence(const float *x) {
  return 0.5f * term<18>(x) + term<19>(x) - term<20>(x);
}
