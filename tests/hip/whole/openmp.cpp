// Each construct against a result that is known by arithmetic. Without -fopenmp, the pragmas are ignored.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) ((condition) || (printf("line %d\n", __LINE__), exit(9), 0))
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#ifdef _OPENMP
constexpr int THREADS = 3;
#else
constexpr int THREADS = 1;
#endif

// Every iteration runs once, for counts below, at and above the team's size, and two loops may overlap.
#define LOOP(T, ...)                                                                            \
  for (T count : {0, 1, 2, 3, 7, 100}) {                                                        \
    int hits[100] = {};                                                                         \
    T sum = 0, last = 0;                                                                        \
    PRAGMA(omp parallel) {                                                                      \
      PRAGMA(omp for schedule(__VA_ARGS__) reduction(+ : sum) nowait)                           \
      for (T i = count; i > 0; i--) sum += i, __atomic_add_fetch(&hits[i - 1], 1, 0);           \
      PRAGMA(omp for schedule(__VA_ARGS__) lastprivate(last))                                   \
      for (T i = 0; i < count; i++) last = i + 1, __atomic_add_fetch(&hits[i], 1, 0);           \
    }                                                                                           \
    for (T i = 0; i < 100; i++) EXPECT(hits[i] == (i < count ? 2 : 0));                         \
    EXPECT(sum == count * (count + 1) / 2 && (!count || last == count));                        \
  }
#define ORDERED(...)                                            \
  {                                                             \
    long digits = 0;                                            \
    PRAGMA(omp parallel) for (int again = 0; again < 2; again++) \
    PRAGMA(omp for ordered schedule(__VA_ARGS__))               \
    for (int i = 1; i < 9; i++)                                 \
      if (i != 4) { PRAGMA(omp ordered) digits = digits * 10 + i; } \
    EXPECT(digits == 12356781235678);                           \
  }

int kept;
#pragma omp threadprivate(kept)

int fibonacci(int n) {
  int a, b;
  if (n < 2) return n;
#pragma omp task shared(a) untied
  {
    a = fibonacci(n - 1);
#pragma omp taskyield
  }
#pragma omp task shared(b) if (n > 5)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

int main() {
  double start = omp_get_wtime();
  omp_set_num_threads(THREADS);
  LOOP(int, static) LOOP(unsigned, static, 2) LOOP(long, static, 1000) LOOP(size_t, dynamic) LOOP(int, dynamic, 4)
  LOOP(long, guided) LOOP(unsigned, runtime) LOOP(int, auto) LOOP(size_t, simd : static, 4)
  ORDERED(static) ORDERED(static, 2) ORDERED(dynamic, 3)

  int owners[THREADS] = {}, counted = 0, locked = 0, singles = 0, sections = 0, copied = 0, result = 0;
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel
  {
    int me = kept = omp_get_thread_num(), value;
    owners[me] = omp_get_num_threads();
#pragma omp barrier
    EXPECT(owners[(me + 1) % THREADS] == THREADS && omp_in_parallel() == (THREADS > 1));
    for (int i = 0; i < 1000; i++) {
#pragma omp critical
      counted++;
      omp_set_lock(&lock), locked++, omp_unset_lock(&lock);
#pragma omp single nowait
      __atomic_add_fetch(&singles, 1, 0);
    }
#pragma omp single copyprivate(value)
    value = 42;
#pragma omp atomic
    copied += value;
#pragma omp sections reduction(+ : sections)
    {
      sections += 1;
#pragma omp section
      sections += 10;
    }
#pragma omp master
    result = fibonacci(10);
#pragma omp parallel
    EXPECT(omp_get_num_threads() == 1 && omp_get_ancestor_thread_num(THREADS > 1) == me);
  }
  EXPECT(counted == 1000 * THREADS && locked == counted && singles == 1000 && copied == 42 * THREADS);
  EXPECT(sections == 11 && result == 55);
#pragma omp parallel
  EXPECT(kept == omp_get_thread_num());
#pragma omp parallel if (start < 0)
  EXPECT(omp_get_num_threads() == 1);

  int pairs = 0, sum = 0, last = 0;
  omp_set_max_active_levels(2);
#pragma omp parallel reduction(+ : pairs)
#pragma omp parallel reduction(+ : pairs)
  pairs++;
#pragma omp taskloop lastprivate(last) reduction(+ : sum)
  for (int i = 0; i <= 10; i++) last = i, sum += i;
#pragma omp teams distribute parallel for num_teams(4) reduction(+ : sum)
  for (int i = 0; i <= 100; i++) sum += i;
  EXPECT(pairs == THREADS * THREADS && last == 10 && sum == 55 + 5050 && omp_get_wtime() > start);
  printf("%d threads\n", omp_get_max_threads());
}
