#include <omp.h>

#include <string>

std::string report(const std::string &name, long value) { return name + "=" + std::to_string(value); }
double now() { return omp_get_wtime(); }
