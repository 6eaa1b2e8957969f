// Atomics: those of OpenCL 1, on plain integers, and those of OpenCL 2, on atomic types.
#pragma once
#include <opencl/types.h>

#define __WT_RELAXED __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE
#define atomic_add(p, value) __scoped_atomic_fetch_add(p, value, __WT_RELAXED)
#define atomic_sub(p, value) __scoped_atomic_fetch_sub(p, value, __WT_RELAXED)
#define atomic_min(p, value) __scoped_atomic_fetch_min(p, value, __WT_RELAXED)
#define atomic_max(p, value) __scoped_atomic_fetch_max(p, value, __WT_RELAXED)
#define atomic_and(p, value) __scoped_atomic_fetch_and(p, value, __WT_RELAXED)
#define atomic_or(p, value) __scoped_atomic_fetch_or(p, value, __WT_RELAXED)
#define atomic_xor(p, value) __scoped_atomic_fetch_xor(p, value, __WT_RELAXED)
#define atomic_inc(p) atomic_add(p, 1)
#define atomic_dec(p) atomic_sub(p, 1)
#define atomic_xchg(p, value) __scoped_atomic_exchange_n(p, value, __WT_RELAXED)
#define atomic_cmpxchg(p, expected, value)                                                      \
  ({                                                                                            \
    __typeof__(*(p) + 0) __wt_old = (expected);                                                 \
    __scoped_atomic_compare_exchange_n(p, &__wt_old, value, 0, __ATOMIC_RELAXED, __WT_RELAXED); \
    __wt_old;                                                                                   \
  })

#define atom_add atomic_add
#define atom_sub atomic_sub
#define atom_min atomic_min
#define atom_max atomic_max
#define atom_and atomic_and
#define atom_or atomic_or
#define atom_xor atomic_xor
#define atom_inc atomic_inc
#define atom_dec atomic_dec
#define atom_xchg atomic_xchg
#define atom_cmpxchg atomic_cmpxchg

typedef enum {
  memory_order_relaxed = __ATOMIC_RELAXED,
  memory_order_acquire = __ATOMIC_ACQUIRE,
  memory_order_release = __ATOMIC_RELEASE,
  memory_order_acq_rel = __ATOMIC_ACQ_REL,
  memory_order_seq_cst = __ATOMIC_SEQ_CST
} memory_order;

typedef enum {
  memory_scope_sub_group = __OPENCL_MEMORY_SCOPE_SUB_GROUP,
  memory_scope_work_group = __OPENCL_MEMORY_SCOPE_WORK_GROUP,
  memory_scope_device = __OPENCL_MEMORY_SCOPE_DEVICE,
  memory_scope_all_svm_devices = __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES
} memory_scope;

// These fill in the scope where a call leaves it out. The number counts the arguments before the last order.
#define __WT_ATOMIC(count, operation, ...) __WT_ATOMIC##count(operation, __VA_ARGS__, memory_scope_device, )
#define __WT_ATOMIC1(operation, p, order, scope, ...) __opencl_atomic_##operation(p, order, scope)
#define __WT_ATOMIC2(operation, p, value, order, scope, ...) __opencl_atomic_##operation(p, value, order, scope)
#define __WT_ATOMIC4(operation, p, expected, value, order, failure_order, scope, ...) \
  __opencl_atomic_##operation(p, expected, value, order, failure_order, scope)

#define ATOMIC_VAR_INIT(value) (value)
#define atomic_init __opencl_atomic_init
#define atomic_load_explicit(...) __WT_ATOMIC(1, load, __VA_ARGS__)
#define atomic_load(...) atomic_load_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_store_explicit(...) __WT_ATOMIC(2, store, __VA_ARGS__)
#define atomic_store(...) atomic_store_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_exchange_explicit(...) __WT_ATOMIC(2, exchange, __VA_ARGS__)
#define atomic_exchange(...) atomic_exchange_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_add_explicit(...) __WT_ATOMIC(2, fetch_add, __VA_ARGS__)
#define atomic_fetch_add(...) atomic_fetch_add_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_sub_explicit(...) __WT_ATOMIC(2, fetch_sub, __VA_ARGS__)
#define atomic_fetch_sub(...) atomic_fetch_sub_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_min_explicit(...) __WT_ATOMIC(2, fetch_min, __VA_ARGS__)
#define atomic_fetch_min(...) atomic_fetch_min_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_max_explicit(...) __WT_ATOMIC(2, fetch_max, __VA_ARGS__)
#define atomic_fetch_max(...) atomic_fetch_max_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_and_explicit(...) __WT_ATOMIC(2, fetch_and, __VA_ARGS__)
#define atomic_fetch_and(...) atomic_fetch_and_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_or_explicit(...) __WT_ATOMIC(2, fetch_or, __VA_ARGS__)
#define atomic_fetch_or(...) atomic_fetch_or_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_fetch_xor_explicit(...) __WT_ATOMIC(2, fetch_xor, __VA_ARGS__)
#define atomic_fetch_xor(...) atomic_fetch_xor_explicit(__VA_ARGS__, memory_order_seq_cst)
#define atomic_compare_exchange_strong_explicit(...) __WT_ATOMIC(4, compare_exchange_strong, __VA_ARGS__)
#define atomic_compare_exchange_strong(...) \
  atomic_compare_exchange_strong_explicit(__VA_ARGS__, memory_order_seq_cst, memory_order_seq_cst)
#define atomic_compare_exchange_weak_explicit(...) __WT_ATOMIC(4, compare_exchange_weak, __VA_ARGS__)
#define atomic_compare_exchange_weak(...) \
  atomic_compare_exchange_weak_explicit(__VA_ARGS__, memory_order_seq_cst, memory_order_seq_cst)
