// Private names that libc++ has dropped, and that AMD's headers still use.
#pragma once

#define _VSTD std  // in rocThrust
namespace std {
template <class> struct __numeric_type;  // ROCm 6 specialises it
}
