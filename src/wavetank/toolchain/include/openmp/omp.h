// OpenMP's routines for host code. They link under names of their own, since a library may bring another runtime.
#pragma once

typedef struct {
  int __state;
} omp_lock_t;
typedef struct {
  int __state, __depth;
  void *__owner;
} omp_nest_lock_t;
typedef enum omp_sched_t {
  omp_sched_static = 1,
  omp_sched_dynamic,
  omp_sched_guided,
  omp_sched_auto
} omp_sched_t;

#ifdef __cplusplus
extern "C" {
#endif
#define __WT_OMP(type, name, ...) type omp_##name(__VA_ARGS__) __asm__("__wt_omp_" #name)
__WT_OMP(int, get_thread_num, void);
__WT_OMP(int, get_num_threads, void);
__WT_OMP(int, get_max_threads, void);
__WT_OMP(void, set_num_threads, int);
__WT_OMP(int, get_num_procs, void);
__WT_OMP(int, get_thread_limit, void);
__WT_OMP(int, in_parallel, void);
__WT_OMP(int, get_level, void);
__WT_OMP(int, get_active_level, void);
__WT_OMP(int, get_ancestor_thread_num, int);
__WT_OMP(int, get_team_size, int);
__WT_OMP(int, get_max_active_levels, void);
__WT_OMP(void, set_max_active_levels, int);
__WT_OMP(int, get_nested, void);
__WT_OMP(void, set_nested, int);
__WT_OMP(int, get_dynamic, void);
__WT_OMP(void, set_dynamic, int);
__WT_OMP(void, get_schedule, omp_sched_t *, int *);
__WT_OMP(void, set_schedule, omp_sched_t, int);
__WT_OMP(int, get_num_teams, void);
__WT_OMP(int, get_team_num, void);
__WT_OMP(int, get_num_devices, void);
__WT_OMP(int, is_initial_device, void);
__WT_OMP(double, get_wtime, void);
__WT_OMP(double, get_wtick, void);
__WT_OMP(void, init_lock, omp_lock_t *);
__WT_OMP(void, destroy_lock, omp_lock_t *);
__WT_OMP(void, set_lock, omp_lock_t *);
__WT_OMP(void, unset_lock, omp_lock_t *);
__WT_OMP(int, test_lock, omp_lock_t *);
__WT_OMP(void, init_nest_lock, omp_nest_lock_t *);
__WT_OMP(void, destroy_nest_lock, omp_nest_lock_t *);
__WT_OMP(void, set_nest_lock, omp_nest_lock_t *);
__WT_OMP(void, unset_nest_lock, omp_nest_lock_t *);
__WT_OMP(int, test_nest_lock, omp_nest_lock_t *);
#undef __WT_OMP
#ifdef __cplusplus
}
#endif
