// One time step: each of a cell's eight values is driven by one unit.
__device__ float advection(const float *x);
__device__ float chemistry(const float *x);
__device__ float diffusion(const float *x);
__device__ float gravity(const float *x);
__device__ float pressure(const float *x);
__device__ float radiation(const float *x);
__device__ float turbulence(const float *x);
__device__ float viscosity(const float *x);

extern "C" __global__ void step(float *cells) {
  float *x = cells + 8 * (blockIdx.x * blockDim.x + threadIdx.x);
  float change[] = {advection(x), chemistry(x), diffusion(x),  gravity(x),
                    pressure(x),  radiation(x), turbulence(x), viscosity(x)};
  for (int j = 0; j < 8; j++) x[j] += 0.01f * change[j];
}
