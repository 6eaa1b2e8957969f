#include "expect.h"

struct Shape {
  __device__ virtual int area() const = 0;
  __device__ virtual ~Shape() {}
};
struct Square : Shape {
  int side;
  __device__ Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
};

constexpr int THREADS = 192;
__device__ int id() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int length(int owner) { return owner % 64 == 5 ? 20000 + owner : 1 + owner % 37; }

__global__ void make(int **rows, Shape **shapes) {
  int *row = rows[id()] = (int *)malloc(length(id()) * sizeof(int));
  DEVICE_EXPECT(row && (size_t)row % 8 == 0);
  row[0] = row[length(id()) - 1] = id();
  shapes[id()] = new Square(id());
}

// Blocks last from one launch to the next, and any thread may free them.
__global__ void use(int **rows, Shape **shapes) {
  int owner = THREADS - 1 - id();
  DEVICE_EXPECT(rows[owner][0] == owner && rows[owner][length(owner) - 1] == owner);
  DEVICE_EXPECT(shapes[owner]->area() == owner * owner);
  free(rows[owner]);
  delete shapes[owner];
}

// Memory passes from one workgroup to another within a launch. In all, this asks for more than the heap has.
__global__ void churn() {
  for (int round = 0; round < 3; round++) {
    int count = threadIdx.x == 7 ? 12 << 20 : 8 + 100 * round;
    if (threadIdx.x == 7 && blockIdx.x > 2) continue;
    volatile int *numbers = new int[count];
    numbers[0] = id(), numbers[count - 1] = round;
    DEVICE_EXPECT(numbers[0] == id() && numbers[count - 1] == round);
    delete[] numbers;
  }
  free(nullptr);
  if (id() == 0) {
    void *volatile too_much = malloc(size_t(1) << 40);
    DEVICE_EXPECT(!too_much);
  }
}

int main() {
  int **rows;
  Shape **shapes;
  HIP(hipMalloc(&rows, THREADS * sizeof *rows));
  HIP(hipMalloc(&shapes, THREADS * sizeof *shapes));
  make<<<2, THREADS / 2>>>(rows, shapes);
  use<<<3, THREADS / 3>>>(rows, shapes);
  churn<<<4, 72>>>();
  HIP(hipFree(rows));
  HIP(hipFree(shapes));
  return finish();
}
