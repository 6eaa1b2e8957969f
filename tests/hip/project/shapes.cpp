// With no header of HIP's, these names are the program's own. The keywords and the maths are there all the same.
#include <complex>

struct float3 {
  float x, y, z;
};
enum { dim3 = 3, warpSize };

__host__ __device__ float length(float3 v) { return sqrtf(v.x * v.x + v.y * v.y + v.z * v.z); }
