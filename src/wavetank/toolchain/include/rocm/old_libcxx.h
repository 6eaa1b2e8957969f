// What AMD's headers need in order to work with today's libc++.
#pragma once

// Private names that libc++ has dropped.
#define _VSTD std  // in rocThrust
namespace std {
template <class> struct __numeric_type;  // ROCm 6 specialises it
}

// After `using namespace std`, HIP's function would be ambiguous with a class of libc++'s, which is never called.
#define __all(...) __wave_all(__VA_ARGS__)
