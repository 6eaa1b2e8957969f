// Part of audit.c. With hooks to call, glibc sizes its static TLS before it has seen the program's libraries, and then
// refuses those that need much of it, such as jemalloc and ThreadSanitizer. None of the program has run by then, so it
// is started again with a tunable that makes room.
#define TUNABLES "GLIBC_TUNABLES="
#define ROOM "glibc.rtld.optional_static_tls="
enum { USUAL_ROOM = 512, LONGEST_COMMAND = 8 << 20 };

static size_t room_given(const char *tunables) {
  size_t room = USUAL_ROOM;
  for (const char *digit; *tunables; tunables++)
    if ((digit = after(tunables, ROOM)))
      for (room = 0; *digit >= '0' && *digit <= '9'; digit++) room = 10 * room + *digit - '0';
  return room;
}

static void start_again(char *setting) {
  static char program[PATH];
  enum { READ_AND_WRITE = 3, PRIVATE_AND_ANONYMOUS = 0x22 };
  char *text = (char *)KERNEL(mmap, 0, 2 * LONGEST_COMMAND, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, -1), *end = text;
  if ((long)text < 0) return;
  // The loader, if it was started by name, has already dropped its own arguments from those that we were given.
  long command = KERNEL(openat, HERE, "/proc/self/cmdline", READ_ONLY);
  for (long size; (size = KERNEL(read, command, end, text + LONGEST_COMMAND - end)) > 0;) end += size;
  KERNEL(close, command);
  char **arguments = (char **)(text + LONGEST_COMMAND), **next = arguments;
  for (char *at = text; at < end; at++)
    if (at == text || !at[-1]) *next++ = at;
  char **variables = ++next;
  for (char **each = environment; *each; each++)
    if (!after(*each, TUNABLES)) *next++ = *each;
  *next = setting;
  if (KERNEL(readlinkat, HERE, "/proc/self/exe", program, PATH - 1) > 0) KERNEL(execve, program, arguments, variables);
}

// A program that uses a library's thread-local variable makes that library's TLS static too.
static int imports_tls(const struct link_map *program) {
  const Elf64_Rela *relocations = table_of(program, DT_RELA);
  const Elf64_Sym *symbols = table_of(program, DT_SYMTAB);
  for (size_t each = value_of(program, DT_RELACOUNT); each < value_of(program, DT_RELASZ) / sizeof *relocations; each++)
    if (ELF64_ST_TYPE(symbols[ELF64_R_SYM(relocations[each].r_info)].st_info) == STT_TLS) return 1;
  return 0;
}

static void make_room_for_tls(const struct link_map *object) {
  static size_t needed;
  static int may_all_be_static;
  static char first[PATH], setting[PATH], digits[24];
  if (!object->previous) may_all_be_static = imports_tls(object);
  if (!object->previous || !object->base || !(may_all_be_static || value_of(object, DT_FLAGS) & DF_STATIC_TLS)) return;
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->base;
  const Elf64_Phdr *segments = (const Elf64_Phdr *)(object->base + header->e_phoff);
  for (int each = 0; each < header->e_phnum; each++)
    if (segments[each].p_type == PT_TLS) needed += segments[each].p_memsz + segments[each].p_align;
  const char *tunables = variable(TUNABLES) ?: "";
  if (needed <= room_given(tunables)) return;
  char *number = digits + sizeof digits - 1;
  for (size_t room = needed + 2 * USUAL_ROOM; room; room /= 10) *--number = '0' + room % 10;
  join(setting, join(first, TUNABLES, tunables, *tunables ? ":" : ""), ROOM, number);
  if (room_given(setting) >= needed) start_again(setting); // unless it was cut short
}
