// Tasks. Each runs as soon as it is made, which meets every dependence and leaves nothing to wait for.

// The start of what the compiler lays out. Its private variables follow.
struct Task {
  void *shared;
  int (*run)(int, Task *);
  int part;
  int (*destroy)(int, Task *);
};
struct alignas(64) TaskHeader {
  int flags, depth;
};
enum { HAS_DESTRUCTORS = 8 };

ENTRY Task *__kmpc_omp_task_alloc(CALLER, int flags, size_t size, size_t shared_size, int (*run)(int, Task *)) {
  size = (size + 15) & ~size_t(15);
  TaskHeader *header = (TaskHeader *)allocate(sizeof(TaskHeader) + size + shared_size);
  Task *task = (Task *)(header + 1);
  header->flags = flags, task->shared = (char *)task + size, task->run = run;
  return task;
}

// An untied task submits itself again for each of its parts, so only the outermost call ends it.
ENTRY void __kmpc_omp_task_begin_if0(CALLER, Task *task) { ((TaskHeader *)task - 1)->depth++; }
ENTRY void __kmpc_omp_task_complete_if0(CALLER, Task *task) {
  TaskHeader *header = (TaskHeader *)task - 1;
  if (--header->depth) return;
  if (header->flags & HAS_DESTRUCTORS) task->destroy(0, task);
  free(header);
}

ENTRY int __kmpc_omp_task(CALLER, Task *task) {
  __kmpc_omp_task_begin_if0(nullptr, 0, task);
  task->run(0, task);
  __kmpc_omp_task_complete_if0(nullptr, 0, task);
  return 0;
}
ENTRY int __kmpc_omp_task_with_deps(CALLER, Task *task) { return __kmpc_omp_task(nullptr, 0, task); }

// One task takes the whole loop. In it, the bounds and the stride are followed by whether it has the last iteration.
ENTRY void __kmpc_taskloop(CALLER, Task *task, int, Count *lower) {
  *(int *)(lower + 3) = 1;
  __kmpc_omp_task(nullptr, 0, task);
}

// A group's tasks all run on one thread, so they reduce straight into the variable.
ENTRY void *__kmpc_taskred_init(int, int, void *) { return nullptr; }
ENTRY void *__kmpc_task_reduction_get_th_data(int, void *, void *variable) { return variable; }

ENTRY int __kmpc_omp_taskwait(CALLER) { return 0; }
ENTRY void __kmpc_omp_taskwait_deps_51(CALLER) {}
ENTRY int __kmpc_omp_taskyield(CALLER) { return 0; }
ENTRY void __kmpc_taskgroup(CALLER) {}
ENTRY void __kmpc_end_taskgroup(CALLER) {}
