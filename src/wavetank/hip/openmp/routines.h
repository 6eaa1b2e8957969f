// What omp.h declares.

int omp_get_thread_num() { return self().number; }
int omp_get_num_threads() { return self().team->size; }
int omp_get_max_threads() { return self().settings.threads; }
void omp_set_num_threads(int threads) { self().settings.threads = threads > 0 ? threads : 1; }
int omp_get_thread_limit() { return least(variable("OMP_THREAD_LIMIT", MOST_THREADS), MOST_THREADS); }
int omp_get_num_procs() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
}

static Member *ancestor(int level) {
  Member *member = &self();
  while (member && member->team->level != level) member = member->team->parent;
  return member;
}
int omp_get_ancestor_thread_num(int level) { return ancestor(level) ? ancestor(level)->number : -1; }
int omp_get_team_size(int level) { return ancestor(level) ? ancestor(level)->team->size : -1; }
int omp_in_parallel() { return self().team->active_level > 0; }
int omp_get_level() { return self().team->level; }
int omp_get_active_level() { return self().team->active_level; }
int omp_get_max_active_levels() { return self().settings.most_levels; }
void omp_set_max_active_levels(int levels) { self().settings.most_levels = levels; }
int omp_get_nested() { return self().settings.most_levels > 1; }
void omp_set_nested(int is_nested) { self().settings.most_levels = is_nested ? INT_MAX : 1; }
int omp_get_dynamic() { return 0; }  // a team always has the size that was asked for
void omp_set_dynamic(int) {}

void omp_get_schedule(omp_sched_t *kind, int *chunk) {
  *kind = omp_sched_t(self().settings.schedule), *chunk = self().settings.chunk;
}
void omp_set_schedule(omp_sched_t kind, int chunk) { self().settings.schedule = kind, self().settings.chunk = chunk; }

int omp_get_num_teams() { return self().settings.teams; }
int omp_get_team_num() { return self().settings.team_number; }
int omp_get_num_devices() { return 0; }  // so target regions run on the host
int omp_is_initial_device() { return 1; }

static double seconds(int (*ask)(clockid_t, timespec *)) {
  timespec time;
  ask(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}
double omp_get_wtime() { return seconds(clock_gettime); }
double omp_get_wtick() { return seconds(clock_getres); }

void omp_init_lock(omp_lock_t *each) { *each = {}; }
void omp_destroy_lock(omp_lock_t *) {}
void omp_set_lock(omp_lock_t *each) { lock(&each->__state); }
void omp_unset_lock(omp_lock_t *each) { unlock(&each->__state); }
int omp_test_lock(omp_lock_t *each) { return try_lock(&each->__state); }

static bool owns(omp_nest_lock_t *each) { return ATOMIC(load_n, &each->__owner) == &self(); }
static int deepen(omp_nest_lock_t *each) { return ATOMIC(store_n, &each->__owner, &self()), ++each->__depth; }
void omp_init_nest_lock(omp_nest_lock_t *each) { *each = {}; }
void omp_destroy_nest_lock(omp_nest_lock_t *) {}
int omp_test_nest_lock(omp_nest_lock_t *each) { return owns(each) || try_lock(&each->__state) ? deepen(each) : 0; }
void omp_set_nest_lock(omp_nest_lock_t *each) {
  if (!owns(each)) lock(&each->__state);
  deepen(each);
}
void omp_unset_nest_lock(omp_nest_lock_t *each) {
  if (--each->__depth) return;
  ATOMIC(store_n, &each->__owner, nullptr);
  unlock(&each->__state);
}
