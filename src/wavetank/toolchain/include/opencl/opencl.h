// The OpenCL C built-in functions. Every .cl file gets this header.
#pragma once
#include <opencl/types.h>

#include <opencl/atomics.h>
#include <opencl/conversions.h>
#include <opencl/integer.h>
#include <opencl/math.h>
#include <opencl/workgroup.h>
