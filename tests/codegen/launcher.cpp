// Launches an emitted kernel: launcher CODE NAME BLOCK GRID ARGUMENTS (OFFSET FILE)...
// Each FILE is copied to the device, its address is put at that OFFSET in the ARGUMENTS, and it is copied back after.
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define OK(call) \
  if ((call) != hipSuccess) return std::fprintf(stderr, "%s failed\n", #call), 1

static std::vector<char> contents(const char *path) {
  std::vector<char> bytes;
  std::FILE *file = std::fopen(path, "rb");
  for (int byte; (byte = std::getc(file)) != EOF;) bytes.push_back(byte);
  std::fclose(file);
  return bytes;
}

int main(int count, char **words) {
  hipModule_t module;
  hipFunction_t function;
  OK(hipModuleLoad(&module, words[1]));
  OK(hipModuleGetFunction(&function, module, words[2]));

  std::vector<char> arguments = contents(words[5]);
  std::vector<void *> pointers(count);
  for (int word = 6; word < count; word += 2) {
    std::vector<char> bytes = contents(words[word + 1]);
    OK(hipMalloc(&pointers[word], bytes.size()));
    OK(hipMemcpy(pointers[word], bytes.data(), bytes.size(), hipMemcpyHostToDevice));
    std::memcpy(&arguments[std::atoi(words[word])], &pointers[word], sizeof(void *));
  }

  size_t size = arguments.size();
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, arguments.data(), HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   HIP_LAUNCH_PARAM_END};
  OK(hipModuleLaunchKernel(function, std::atoi(words[4]), 1, 1, std::atoi(words[3]), 1, 1, 0, nullptr, nullptr, extra));

  for (int word = 6; word < count; word += 2) {
    std::vector<char> bytes = contents(words[word + 1]);
    OK(hipMemcpy(bytes.data(), pointers[word], bytes.size(), hipMemcpyDeviceToHost));
    std::FILE *file = std::fopen(words[word + 1], "wb");
    std::fwrite(bytes.data(), 1, bytes.size(), file);
    std::fclose(file);
  }
}
