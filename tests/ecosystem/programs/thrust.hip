// Thrust's containers and algorithms, against arithmetic.
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/transform_reduce.h>

#include <cstdio>

int main() {
  constexpr long N = 3000;
  thrust::device_vector<long> numbers(N);
  thrust::sequence(numbers.begin(), numbers.end(), 1);
  auto square = [] __host__ __device__(long x) { return x * x; };
  long squares = thrust::transform_reduce(numbers.begin(), numbers.end(), square, 0L, thrust::plus<long>());
  thrust::inclusive_scan(numbers.begin(), numbers.end(), numbers.begin());
  puts(squares == N * (N + 1) * (2 * N + 1) / 6 && numbers.back() == N * (N + 1) / 2 ? "right" : "wrong");
}
