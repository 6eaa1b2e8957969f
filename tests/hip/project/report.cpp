#include <string>

std::string report(const std::string &name, long value) { return name + "=" + std::to_string(value); }
