#pragma once
#include <stddef.h>
#include <wavetank/libc.h>
