// hipHostRegister: kernels work on the program's own memory.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" __global__ void count_up(int *counter, int times) {
  for (int each = 0; each < times; each++) atomicAdd_system(counter, 1);
}

// Says that it has started, and counts until it is told to stop.
extern "C" __global__ void count_until_told(int *words) {
  int count = 0;
  do atomicAdd_system(&words[0], 1), count++;
  while (!__atomic_load_n(&words[1], __ATOMIC_SEQ_CST));
  words[2] = count;
}

extern "C" __global__ void reverse_quads(int4 *quads) {
  int4 old = quads[item()];
  quads[item()] = {old.w, old.z, old.y, old.x};
}

inline int *pages(size_t count, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int file = -1) {
  return (int *)mmap(nullptr, count * 4096, PROT_READ | PROT_WRITE, flags, file, 0);
}

inline bool has_shared_pages() {
  FILE *maps = fopen("/proc/self/maps", "r");
  bool found = false;
  for (char line[512]; fgets(line, sizeof line, maps);) found |= !!strstr(line, "wavetank-pages");
  return fclose(maps), found;
}

// The ints on either side are live data that is not registered.
inline void use_registered(int *data) {
  std::iota(data, data + 66, 0);
  OK(hipHostRegister(data + 1, 256, hipHostRegisterMapped));
  data[0] = -1;
  append_digit<<<1, 64>>>(data + 1, 3);
  OK(hipDeviceSynchronize());
  EXPECT(data[1] == 13);
  OK(hipHostUnregister(data + 1));
  for (int each = 1; each <= 64; each++) EXPECT(data[each] == each * 10 + 3);
  EXPECT(data[0] == -1 && data[65] == 65);
}

__attribute__((noinline)) inline int descend(int depth) {
  volatile char frame[4096] = {1};
  return depth ? descend(depth - 1) + frame[0] : 0;
}

__attribute__((noinline)) inline void use_deep_stack() {
  int deep[100000];
  std::thread([&] { use_registered(deep); }).join();
  OK(hipHostRegister(deep, sizeof deep, 0));
  EXPECT(descend(200) == 200);
  OK(hipHostUnregister(deep));
}

SCENARIO(registered_kinds) {
  static int zeroed[66], initialized[66] = {1};
  static thread_local int own[66];
  int stack[66];
  for (int *each : {zeroed, initialized, own, stack, new int[66], pages(2) + 1000}) use_registered(each);
  std::thread([] { int other[66]; use_registered(other); }).join();
  use_deep_stack();
  EXPECT(descend(400) == 400);

  int file = fileno(tmpfile()), stored = -1;
  EXPECT(!ftruncate(file, 4096));
  use_registered(pages(1, MAP_PRIVATE, file));
  EXPECT(pread(file, &stored, 4, 4) == 4 && stored == 0);
  use_registered(pages(1, MAP_SHARED, file));
  EXPECT(pread(file, &stored, 4, 4) == 4 && stored == 13);

  static const int constants[4] = {5, 6, 7, 8};
  OK(hipHostRegister((void *)constants, sizeof constants, 0));
  int *device = zeros(4);
  OK(hipMemcpyAsync(device, constants, sizeof constants, hipMemcpyHostToDevice));
  EXPECT(fetch(device, 4) == counting(4, 5));
  OK(hipHostUnregister((void *)constants));

  int *holed = pages(3);
  munmap(holed + 1024, 4096);
  FAILS(hipErrorInvalidValue, hipHostRegister(holed, 3 * 4096, 0));
  EXPECT(!has_shared_pages());
}

SCENARIO(registered_neighbours) {
  int *data = pages(3), cuts[] = {0, 6, 1030, 2048, 3072};
  std::iota(data, data + 3072, 0);
  for (int each : {1, 3, 0, 2}) OK(hipHostRegister(data + cuts[each], 4 * (cuts[each + 1] - cuts[each]), 0));
  reverse_quads<<<12, 64>>>((int4 *)data);
  OK(hipHostUnregister(data + 6));
  for (int each = 0; each < 3072; each++) EXPECT(data[each] == (each ^ 3));
  store_at<<<1, 1>>>(data, 5);
  store_at<<<1, 1>>>(data, 1030);
  OK(hipDeviceReset());
  EXPECT(data[5] == 1 && data[1030] == 1 && data[6] == 5 && !has_shared_pages());
}

SCENARIO(registered_atomics) {
  static int counter;
  OK(hipHostRegister(&counter, 4, hipHostRegisterMapped));
  for (int each = 0; each < 2; each++) count_up<<<4, 64, 0, new_stream()>>>(&counter, 500);
  for (int each = 0; each < 1000000; each++) __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);
  OK(hipHostUnregister(&counter));
  EXPECT(counter == 2 * 256 * 500 + 1000000);
}

SCENARIO(registering_beside_a_busy_thread) {
  int *data = pages(64);
  std::atomic<bool> is_over{false};
  int count = 0;
  std::thread busy([&] {
    sigset_t all;
    sigfillset(&all), pthread_sigmask(SIG_SETMASK, &all, nullptr);
    for (; !is_over; count++) __atomic_fetch_add(data, 1, __ATOMIC_RELAXED);
  });
  for (int round = 0; round < 20; round++) {
    OK(hipHostRegister(data + 1, 64 * 4096 - 4, hipHostRegisterMapped));
    OK(hipHostUnregister(data + 1));
  }
  is_over = true, busy.join();
  EXPECT(data[0] == count);
}

SCENARIO(forking_while_a_kernel_uses_the_stack) {
  int words[4] = {0, 0, 0, 7}, status;
  OK(hipHostRegister(words, sizeof words, hipHostRegisterMapped));
  count_until_told<<<1, 1, 0, new_stream()>>>(words);
  while (!__atomic_load_n(&words[0], __ATOMIC_SEQ_CST)) std::this_thread::yield();
  pid_t child = fork();
  if (!child) {
    int seen = __atomic_exchange_n(&words[3], 8, __ATOMIC_SEQ_CST), own[66];
    __atomic_store_n(&words[0], -1000000000, __ATOMIC_SEQ_CST);
    use_registered(own);
    _exit(seen != 7);
  }
  EXPECT(waitpid(child, &status, 0) == child && status == 0 && system("exit 0") == 0);
  __atomic_store_n(&words[1], 1, __ATOMIC_SEQ_CST);
  OK(hipHostUnregister(words));
  EXPECT(words[0] == words[2] && words[3] == 7);
}

SCENARIO(freeing_before_unregistering) {
  int *data = pages(2);
  OK(hipHostRegister(data, 8192, 0));
  mmap(data, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  data[0] = 5;
  OK(hipHostUnregister(data));
  EXPECT(data[0] == 5);

  char *block = (char *)memset(malloc(40 << 20), 1, 40 << 20), *old = block;
  OK(hipHostRegister(block, 40 << 20, 0));
  block = (char *)realloc(block, 80 << 20);
  block[(80 << 20) - 1] = 2;
  OK(hipHostUnregister(old));
  EXPECT(block[0] == 1 && block[(40 << 20) - 1] == 1 && block[(80 << 20) - 1] == 2);
  free(block);
}

// Only a privileged process can open such memory.
SCENARIO(registered_anonymous_shared_memory) {
  int *data = pages(1, MAP_SHARED | MAP_ANONYMOUS), *mapped;
  hipError_t status = hipHostRegister(data, 4096, hipHostRegisterMapped);
  if (status) {
    FAILS(hipErrorNotSupported, status);
    OK(hipHostRegister(data, 4096, 0));
    FAILS(hipErrorNotSupported, hipHostGetDevicePointer((void **)&mapped, data, 0));
    OK(hipMemsetD32(data, 1, 1));
  } else {
    store_at<<<1, 1>>>(data, 0);
  }
  OK(hipHostUnregister(data));
  if (!fork()) data[1] = 2, _exit(0);
  wait(nullptr);
  EXPECT(data[0] == 1 && data[1] == 2);
}

SCENARIO(storing_to_registered_constants) {
  static const int constants[4] = {1};
  OK(hipHostRegister((void *)constants, sizeof constants, hipHostRegisterMapped));
  store_at<<<1, 1>>>((int *)constants, 1);
  FAILS(hipErrorIllegalAddress, hipDeviceSynchronize());
}

SCENARIO(registered_on_one_thread) {
  int stack[66];
  use_registered(stack);
}
