// Launches emitted kernels through their headers, mostly at other sizes than they were generated for, and compares
// with loops on the host. Every tensor has an allocation of just its size, so an access outside one faults.
#define WAVETANK_NAMESPACE two_dispatches
#include "two_dispatches.hpp"
#define WAVETANK_NAMESPACE stream_k
#include "stream_k.hpp"
#define WAVETANK_NAMESPACE scaled
#include "scaled.hpp"
#define WAVETANK_NAMESPACE resized
#include "resized.hpp"
#define WAVETANK_NAMESPACE blocks
#include "blocks.hpp"
#define WAVETANK_NAMESPACE grouped
#include "grouped.hpp"
#define WAVETANK_NAMESPACE ways
#include "ways.hpp"
#define WAVETANK_NAMESPACE all_streamed
#include "all_streamed.hpp"
#define WAVETANK_NAMESPACE last_streamed
#include "last_streamed.hpp"
#include "conv.hpp"

#include <cstdio>
#include <cstdlib>
#include <vector>

#define REQUIRE(condition) \
  if (!(condition)) std::printf("line %d: %s\n", __LINE__, #condition), std::exit(1)

static void *zeros(std::size_t bytes) {
  void *pointer = nullptr;
  REQUIRE(hipMalloc(&pointer, bytes) == hipSuccess && (!bytes || hipMemset(pointer, 0, bytes) == hipSuccess));
  return pointer;
}

template <class T> static void *uploaded(const std::vector<T> &values) {
  void *pointer = zeros(sizeof(T) * values.size());
  REQUIRE(hipMemcpy(pointer, values.data(), sizeof(T) * values.size(), hipMemcpyHostToDevice) == hipSuccess);
  return pointer;
}

struct Tensor : std::vector<float> {
  void *device;
  explicit Tensor(std::size_t count) : vector(count) {
    for (float &each : *this) each = std::rand() % 5 - 2;
    device = uploaded(*this);
  }
  void fetch() { REQUIRE(hipMemcpy(data(), device, 4 * size(), hipMemcpyDeviceToHost) == hipSuccess); }
};

template <class Kernel, class Arguments> static void launch(const char *path, Arguments arguments) {
  Kernel kernel;
  REQUIRE(kernel.launch(arguments) == hipErrorInvalidHandle && kernel.load(path) == hipSuccess);
  Arguments spoilt = arguments;
  spoilt.out = nullptr;
  REQUIRE(kernel.launch(spoilt) == hipErrorInvalidValue);
  spoilt = arguments, spoilt.workspace_bytes--;
  REQUIRE(kernel.launch(spoilt) == hipErrorInvalidValue);
  for (int again = 0; again < 2; again++) REQUIRE(kernel.launch(arguments) == hipSuccess);
  REQUIRE(hipDeviceSynchronize() == hipSuccess);
}

// out = 2 * a @ b - c + bias, in two batches. a is row-major with a padded leading dimension, and the rest column-major.
template <class Kernel, class Arguments> static void gemm(const char *path, Arguments g) {
  const int m = g.m, n = g.n, k = g.k, ld = k + 3;
  Tensor a(2 * m * ld), b(k * n), c(2 * m * n), bias(m), out(2 * m * n);
  g.a = a.device, g.b = b.device, g.c = c.device, g.bias = bias.device, g.out = out.device;
  g.ld_a = ld, g.stride_b = 0, g.alpha = 2, g.beta = -1;
  g.workspace = zeros(g.workspace_bytes = workspace_bytes(g));
  g.synchronizer = zeros(g.synchronizer_bytes = synchronizer_bytes(g));
  launch<Kernel>(path, g);
  out.fetch();
  for (int at = 0; at < 2 * m * n; at++) {
    const int i = at % m, j = at / m % n, batch = at / m / n;
    float sum = 0;
    for (int l = 0; l < k; l++) sum += a[(batch * m + i) * ld + l] * b[j * k + l];
    REQUIRE(out[at] == 2 * sum - c[at] + bias[i]);
  }
}

static void with_scales() {
  const int m = 19, n = 35, k = 8;
  Tensor a(2 * m * k), b(2 * k * n), rows(2 * m), columns(2 * n), out(2 * m * n);
  scaled::Arguments g;
  g.m = m, g.n = n, g.k = k, g.batches = 2;
  g.a = a.device, g.b = b.device, g.scale_a = rows.device, g.scale_b = columns.device, g.out = out.device;
  g.workspace = zeros(g.workspace_bytes = workspace_bytes(g));  // it needs none
  scaled::Kernel kernel;
  REQUIRE(kernel.load("scaled.hsaco") == hipSuccess && kernel.launch(g) == hipSuccess);
  out.fetch();
  for (int at = 0; at < 2 * m * n; at++) {
    const int j = at % n, i = at / n % m, batch = at / m / n;
    float sum = 0;
    for (int l = 0; l < k; l++) sum += a[(batch * m + i) * k + l] * b[(batch * k + l) * n + j];
    REQUIRE(out[at] == sum * rows[batch * m + i] * columns[batch * n + j]);
  }
  g.ld_b = n - 1;
  REQUIRE(kernel.launch(g) == hipErrorInvalidValue);
}

// fp8, with a scale for each 1 x 128 of a and each 128 x 128 of b. b and its scales are column-major.
static void with_blocks() {
  const int m = 5, n = 256, k = 384, steps = k / 128;
  Tensor a(m * k), b(k * n), of_a(m * steps), of_b(steps * 2), out(m * n);
  auto as_fp8 = [](const Tensor &tensor) {
    const std::uint8_t codes[] = {0xC8, 0xC0, 0, 0x40, 0x48};  // -2 to 2, with a bias of 8
    std::vector<std::uint8_t> bytes;
    for (float each : tensor) bytes.push_back(codes[int(each) + 2]);
    return uploaded(bytes);
  };
  blocks::Arguments g;
  g.m = m, g.n = n, g.k = k, g.a = as_fp8(a), g.b = as_fp8(b), g.out = out.device, g.scale_a = of_a.device;
  blocks::Kernel kernel;
  REQUIRE(kernel.load("blocks.hsaco") == hipSuccess && kernel.launch(g) == hipErrorInvalidValue);
  g.scale_b = of_b.device, g.scale_out = uploaded(std::vector{3.0f});
  REQUIRE(kernel.launch(g) == hipSuccess);
  out.fetch();
  for (int at = 0; at < m * n; at++) {
    const int i = at / n, j = at % n;
    float sum = 0;
    for (int l = 0; l < k; l++)
      sum += a[i * k + l] * of_a[i * steps + l / 128] * b[j * k + l] * of_b[j / 128 * steps + l / 128];
    REQUIRE(out[at] == 3 * sum);
  }
}

// Rows of one a go to three experts, one of which gets none.
static void experts() {
  const int rows[] = {3, 0, 38}, n = 21, k = 10;
  Tensor a(41 * k), b(3 * k * n), out(41 * n);
  auto from = [](const Tensor &tensor, int offset) { return static_cast<float *>(tensor.device) + offset; };
  std::vector<grouped::Group> table;
  for (int expert = 0, first = 0; expert < 3; first += rows[expert++]) {
    grouped::Group &group = table.emplace_back(rows[expert], n, k);
    group.a = from(a, first * k), group.b = from(b, expert * k * n), group.out = from(out, first * n);
    group.clamp_low = -3;
  }
  grouped::Arguments g;
  grouped::Kernel kernel;
  REQUIRE(kernel.load("grouped.hsaco") == hipSuccess && kernel.launch(g) == hipErrorInvalidValue);
  g.groups = uploaded(table), g.group_count = 3;
  REQUIRE(kernel.launch(g) == hipSuccess);
  out.fetch();
  for (int at = 0; at < 41 * n; at++) {
    float sum = 0;
    for (int l = 0; l < k; l++) sum += a[at / n * k + l] * b[((at / n < 3 ? 0 : 2) * k + l) * n + at % n];
    REQUIRE(out[at] == std::max(sum, -3.0f));
  }
}

static void convolution() {
  Tensor x(32 * 5 * 5), w(8 * 32 * 3 * 3), bias(8), out(8 * 3 * 3);
  wavetank::Arguments g;
  g.x = x.device, g.w = w.device, g.bias = bias.device, g.out = out.device;
  g.workspace = zeros(g.workspace_bytes = workspace_bytes(g));
  launch<wavetank::Kernel>("conv.hsaco", g);
  out.fetch();
  for (int at = 0; at < 8 * 9; at++) {
    float sum = 0;
    for (int tap = 0; tap < 32 * 9; tap++)
      sum += x[tap / 9 * 25 + (at / 3 % 3 + tap / 3 % 3) * 5 + at % 3 + tap % 3] * w[at / 9 * 32 * 9 + tap];
    REQUIRE(out[at] == sum + bias[at / 9]);
  }
}

// A line for each of many sizes: those, how the work is shared, and the memory that it needs.
template <class Arguments> static void print_plans() {
  for (int trial = 0; trial < 300; trial++) {
    Arguments g;
    g.m = 1 + std::rand() % (8 << trial % 11), g.n = 1 + std::rand() % 256, g.batches = 1 + trial % 3;
    g.k = std::rand() % (8 << trial % 13);
    const auto p = plan(g);
    for (std::uint64_t each : std::vector<std::uint64_t>{g.m, g.n, g.k, g.batches, p.workgroups, p.split_tiles,
                                                         p.tile_iterations, p.group_iterations, workspace_bytes(g)})
      std::printf("%llu ", static_cast<unsigned long long>(each));
    std::printf("%zu\n", synchronizer_bytes(g));
  }
}

int main() {
  two_dispatches::Arguments first;
  stream_k::Arguments second;
  std::printf("%zu %zu %zu\n", workspace_bytes(first), workspace_bytes(second), synchronizer_bytes(second));
  first.m = second.m = 37, first.n = second.n = 21, first.k = second.k = 150, first.batches = second.batches = 2;
  gemm<two_dispatches::Kernel>("two_dispatches.hsaco", first);
  gemm<stream_k::Kernel>("stream_k.hsaco", second);
  REQUIRE(scaled::Arguments().m == 16 && resized::Arguments().m == 15);  // one kernel, with other sizes at first
  with_scales();
  with_blocks();
  experts();
  convolution();
  print_plans<ways::Arguments>();
  print_plans<all_streamed::Arguments>();
  print_plans<last_streamed::Arguments>();
}
