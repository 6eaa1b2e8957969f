// Sharing out loops, sections and single blocks. The compiler has made each loop count up by one, to an inclusive bound.

// clang's numbers for schedules. An ordered loop's is 32 more, and the high bits are hints.
enum { CHUNKED = 33, EVEN, RUNTIME = 37, SIMD_CHUNKED = 45, ORDERED = 32, TEAMS_CHUNKED = 91, TEAMS_EVEN, KIND = 0xffff };

static Count least(Count a, Count b) { return a < b ? a : b; }

template <class T, class Step>
static void share_statically(int schedule, int *is_last, T *lower, T *upper, Step *stride, Step chunk_asked) {
  schedule &= KIND;
  bool is_league = schedule >= TEAMS_CHUNKED;
  Count size = is_league ? self().settings.teams : self().team->size;
  Count number = is_league ? self().settings.team_number : self().number;
  Count count = *upper < *lower ? 0 : Count(*upper - *lower) + 1, start, length;
  if (schedule == EVEN || schedule == TEAMS_EVEN || !count) {
    start = number * (count / size) + least(number, count % size);
    length = count / size + (number < count % size);
    *is_last = length && start + length == count;
    *stride = count;
  } else {
    Count chunk = least(chunk_asked > 0 ? chunk_asked : 1, count);
    if (schedule == SIMD_CHUNKED) chunk *= (count - 1) / (size * chunk) + 1;
    start = least(number * chunk, count);
    length = start < count ? chunk : 0;
    *is_last = (count - 1) / chunk % size == number;
    *stride = least(size * chunk, count);
  }
  *lower += start;
  *upper = *lower + length - 1;
}

// Each thread asks until it is refused, so the team's count has reached the end of one loop before the next begins.
static bool take_chunk(Count chunks, Count *taken) {
  Member &member = self();
  for (Count next; (next = ATOMIC(load_n, &member.team->chunks_taken)) < member.chunks_before + chunks;)
    if (__sync_bool_compare_and_swap(&member.team->chunks_taken, next, next + 1)) {
      *taken = next - member.chunks_before;
      return true;
    }
  return false;
}

template <class T, class Step> static void begin_loop(int schedule, T lower, T upper, Step chunk) {
  Member &member = self();
  schedule &= KIND;
  bool is_ordered = schedule >= CHUNKED + ORDERED;
  if (is_ordered) schedule -= ORDERED;
  if (schedule == RUNTIME) {
    chunk = member.settings.chunk;
    if (member.settings.schedule == omp_sched_static) schedule = chunk > 0 ? CHUNKED : EVEN;
  }
  Count count = upper < lower ? 0 : Count(upper - lower) + 1;
  Count length = schedule == EVEN ? (count + member.team->size - 1) / member.team->size : chunk > 0 ? chunk : 1;
  member.loop = {Count(lower), count, length ? length : 1, Count(member.number), 0, schedule <= EVEN};
  member.loop.turn = member.turns_before;
  if (is_ordered) member.turns_before += count;
}

template <class T, class Step> static int next_chunk(int *is_last, T *lower, T *upper, Step *stride) {
  Member &member = self();
  Loop &loop = member.loop;
  Count chunks = loop.count ? (loop.count - 1) / loop.chunk + 1 : 0, taken = loop.next;
  if (loop.is_static ? taken >= chunks : !take_chunk(chunks, &taken)) {
    if (!loop.is_static) member.chunks_before += chunks;
    return 0;
  }
  loop.next += member.team->size;
  Count start = taken * loop.chunk, end = start + least(loop.chunk, loop.count - start);
  loop.turn = member.turns_before - loop.count + start;  // of use only if the loop is ordered
  *lower = loop.first + start, *upper = loop.first + end - 1, *stride = 1, *is_last = end == loop.count;
  return 1;
}

static void await_turn() {
  Team &team = *self().team;
  for (int seen; seen = ATOMIC(load_n, &team.turn_changes), ATOMIC(load_n, &team.turns_taken) != self().loop.turn;)
    sleep_while(&team.turn_changes, seen);
}

// After each iteration of an ordered loop, whether or not it came to the ordered block.
static void pass_turn() {
  Team &team = *self().team;
  await_turn();
  ATOMIC(store_n, &team.turns_taken, ++self().loop.turn);
  ATOMIC(add_fetch, &team.turn_changes, 1);
  wake(&team.turn_changes, INT_MAX);
}

#define LOOPS(suffix, T, Step)                                                                                     \
  ENTRY void __kmpc_for_static_init_##suffix(CALLER, int schedule, int *is_last, T *lower, T *upper, Step *stride, \
                                             Step, Step chunk) {                                                   \
    share_statically(schedule, is_last, lower, upper, stride, chunk);                                              \
  }                                                                                                                \
  ENTRY void __kmpc_dispatch_init_##suffix(CALLER, int schedule, T lower, T upper, Step, Step chunk) {             \
    begin_loop(schedule, lower, upper, chunk);                                                                     \
  }                                                                                                                \
  ENTRY int __kmpc_dispatch_next_##suffix(CALLER, int *is_last, T *lower, T *upper, Step *stride) {                \
    return next_chunk(is_last, lower, upper, stride);                                                              \
  }                                                                                                                \
  ENTRY void __kmpc_dispatch_fini_##suffix(CALLER) { pass_turn(); }
LOOPS(4, int, int)
LOOPS(4u, unsigned, int)
LOOPS(8, long long, long long)
LOOPS(8u, unsigned long long, long long)

ENTRY void __kmpc_for_static_fini(CALLER) {}
ENTRY void __kmpc_dispatch_deinit(CALLER) {}
ENTRY void __kmpc_ordered(CALLER) { await_turn(); }
ENTRY void __kmpc_end_ordered(CALLER) {}

ENTRY int __kmpc_single(CALLER) {
  Count taken;
  bool is_first = take_chunk(1, &taken);
  self().chunks_before++;
  return is_first;
}
ENTRY void __kmpc_end_single(CALLER) {}
