// Hooks in the dynamic loader (rtld-audit). They give it the shim whenever it looks for a library that the shim stands
// in for, and let a program start that was linked against a newer one. They run before there is any libc.
#include <elf.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "exports.h" // generated
#include "protocol.h"

#define HOOK __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
enum { PATH = 4096, HERE = -100, NAME_AS_GIVEN = 1, CONSISTENT = 0, READ_ONLY = 0, READ_WRITE = 2 };

struct link_map {
  uintptr_t base;
  const char *name;
  const Elf64_Dyn *dynamic;
  const struct link_map *next, *previous;
};

static const struct stand_in {
  const char *stem, *prefix; // of its file, and of its functions; HIP's are known by their versions
  int unsupported; // its status for a call that we lack
} stand_ins[] = {
    {"libamdhip64", NULL, hipErrorNotSupported}, {"librocm_smi64", "rsmi_", 2},        {"libamd_smi", "amdsmi_", 2},
    {"librocprofiler-sdk", "rocprofiler_", 1},   {"libroctracer64", "roctracer_", -1},
};

static char notes[PATH], hip_7[PATH], hip_6[PATH], **environment;
static int has_started;

static long kernel(long number, long a, long b, long c, long d, long e) {
#ifdef __x86_64__
  register long fourth __asm__("r10") = d, fifth __asm__("r8") = e, sixth __asm__("r9") = 0;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                   : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
#endif
}
#define FIVE_WORDS(number, a, b, c, d, e, ...) kernel(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))
#define KERNEL(name, ...) FIVE_WORDS(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0)

// What follows the prefix, or null.
static const char *after(const char *text, const char *prefix) {
  while (*prefix)
    if (*text++ != *prefix++) return NULL;
  return text;
}

static int is_same(const char *one, const char *other) { return (one = after(one, other)) && !*one; }

static char *join(char *out, const char *first, const char *second, const char *third) {
  const char *parts[] = {first, second, third};
  size_t length = 0;
  for (int each = 0; each < 3; each++)
    for (const char *from = parts[each]; *from && length < PATH - 1;) out[length++] = *from++;
  out[length] = 0;
  return out;
}

static const char *file_of(const char *path) {
  for (const char *at = path; *at; at++)
    if (*at == '/') path = at + 1;
  return path;
}

static const char *variable(const char *name_and_sign) {
  for (char **each = environment; *each; each++)
    if (after(*each, name_and_sign)) return after(*each, name_and_sign);
  return NULL;
}

__attribute__((constructor)) static void find_folders(int count, char **arguments, char **variables) {
  static char link[PATH], library[PATH];
  environment = variables;
  const char *folder = variable(FOLDER_VARIABLE "=");
  if (!folder || KERNEL(readlinkat, HERE, join(link, folder, "/lib", ""), library, PATH - 1) < 0) return;
  join(notes, folder, "/" NOTES "/", "");
  join(hip_7, library, "/libamdhip64.so.7", "");
  join(hip_6, library, "/libamdhip64.so.6", "");
}

static int is_shim(const struct link_map *object) { return is_same(object->name, hip_7) || is_same(object->name, hip_6); }

// A wheel's copy of a library has a hash in its name, as in libamdhip64-1a2b3c4d.so.6.
static int has_stem(const char *file, const char *stem) {
  const char *rest = after(file, stem);
  if (rest && *rest == '-')
    for (rest++; (*rest >= '0' && *rest <= '9') || (*rest >= 'a' && *rest <= 'f');) rest++;
  return rest && after(rest, ".so");
}

static const struct stand_in *stand_in_for(const char *path) {
  for (size_t each = 0; each < COUNT(stand_ins); each++)
    if (has_stem(file_of(path), stand_ins[each].stem)) return &stand_ins[each];
  return NULL;
}

static uintptr_t value_of(const struct link_map *object, long tag) {
  for (const Elf64_Dyn *each = object->dynamic; each && each->d_tag; each++)
    if (each->d_tag == tag) return each->d_un.d_val;
  return 0;
}

// The loader has relocated some of these addresses, and not others.
static const void *table_of(const struct link_map *object, long tag) {
  uintptr_t address = value_of(object, tag);
  return (const void *)(address && address < object->base ? address + object->base : address);
}

// A search that fails calls no hook. So its note is left when it begins, and taken back when a file is found.
static void note_search(const struct link_map *seeker, const char *name, unsigned stage) {
  static const char *const stems[] = {ROCM_LIBRARIES};
  static char path[PATH];
  for (size_t each = 0; each < COUNT(stems); each++) {
    if (!has_stem(file_of(name), stems[each])) continue;
    if (file_of(name) != name && !KERNEL(faccessat, HERE, name, 0)) {
      KERNEL(unlinkat, HERE, join(path, notes, stems[each], "." NOTE_NEEDED), 0);
      KERNEL(unlinkat, HERE, join(path, notes, stems[each], "." NOTE_SOUGHT), 0);
    } else if (stage == NAME_AS_GIVEN && !is_shim(seeker)) {
      const char *kind = "." NOTE_SOUGHT, *names = table_of(seeker, DT_STRTAB);
      for (const Elf64_Dyn *tag = seeker->dynamic; tag && tag->d_tag; tag++)
        if (tag->d_tag == DT_NEEDED && is_same(names + tag->d_un.d_val, name)) kind = "." NOTE_NEEDED;
      KERNEL(symlinkat, file_of(name), HERE, join(path, notes, stems[each], kind));
    }
  }
}

HOOK unsigned la_version(unsigned version) { return version; }

HOOK const char *la_objsearch(const char *name, const struct link_map **seeker, unsigned stage) {
  if (!*hip_7) return name;
  note_search(*seeker, name, stage);
  // A bare name is left until a folder is put before it, since the loader must still know the library by that name.
  if (file_of(name) == name || !stand_in_for(name)) return name;
  return after(file_of(name), "libamdhip64.so.7") ? hip_7 : hip_6; // which has all that the other has, and hipRTC
}

// The tables are mapped read-only. This changes the process's own copy of the page, as a debugger would.
static void overwrite(const void *place, const void *data, size_t size) {
  long memory = KERNEL(openat, HERE, "/proc/self/mem", READ_WRITE);
  KERNEL(pwrite64, memory, data, size, place);
  KERNEL(close, memory);
}

// Functions that we have never heard of each get one of these. The last serves for all that remain.
static struct unknown {
  char name[96];
  int status, calls;
} unknowns[MOST_UNKNOWN];
static int (*refuse)(const char *name, int status, int is_first); // the shim's ELF entry point

static int call_unknown(struct unknown *unknown) { return refuse(unknown->name, unknown->status, !unknown->calls++); }
#define DEFINE(number) static int unknown_##number(void) { return call_unknown(&unknowns[number]); }
#define LIST(number) unknown_##number,
EACH_UNKNOWN(DEFINE)

static uintptr_t function_for(const char *name, int status) {
  static int (*const functions[])(void) = {EACH_UNKNOWN(LIST)};
  size_t slot = 0;
  while (slot < MOST_UNKNOWN - 1 && *unknowns[slot].name && !is_same(unknowns[slot].name, name)) slot++;
  if (slot == MOST_UNKNOWN - 1) name = "a call";
  for (size_t at = 0; name[at] && at < sizeof unknowns->name - 1; at++) unknowns[slot].name[at] = name[at];
  unknowns[slot].status = status;
  return (uintptr_t)functions[slot];
}

static const struct export {
  const char *name, *version;
} exports[] = {EXPORTS};

#define NEXT(item, offset) ((item)->offset ? (const void *)((const char *)(item) + (item)->offset) : NULL)
#define EACH_NEED(need, object) for (const Elf64_Verneed *need = table_of(object, DT_VERNEED); need; need = NEXT(need, vn_next))
#define EACH_VERSION(version, need) for (const Elf64_Vernaux *version = NEXT(need, vn_aux); version; version = NEXT(version, vna_next))

// Makes one import bind to the shim's function whatever version it asks for, or to a refusal if there is none. `needs`
// has a bit for each stand-in that the object was linked with, since other libraries use their prefixes too.
static void adapt_import(const struct link_map *object, size_t index, unsigned needs) {
  const Elf64_Sym *symbol = (const Elf64_Sym *)table_of(object, DT_SYMTAB) + index;
  if (symbol->st_shndx != SHN_UNDEF) return;
  const Elf64_Half *versions = table_of(object, DT_VERSYM);
  const char *names = table_of(object, DT_STRTAB), *name = names + symbol->st_name, *wanted = "";
  const struct stand_in *library = NULL;
  for (size_t each = 0; each < COUNT(stand_ins); each++)
    if (needs >> each & 1 && stand_ins[each].prefix && after(name, stand_ins[each].prefix)) library = &stand_ins[each];
  EACH_NEED(need, object) EACH_VERSION(version, need) {
    if (version->vna_other == (versions[index] & 0x7fff))
      library = stand_in_for(names + need->vn_file), wanted = names + version->vna_name;
  }
  if (!library) return;
  const struct export *ours = exports;
  while (ours < exports + COUNT(exports) && !is_same(ours->name, name)) ours++;
  if (ours < exports + COUNT(exports)) {
    if (*wanted && *ours->version && !is_same(ours->version, wanted))
      overwrite(&versions[index], &(Elf64_Half){VER_NDX_GLOBAL}, sizeof *versions);
  } else if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK) { // a hidden symbol is taken from the object's own table
    uintptr_t offset = function_for(name, library->unsupported) - object->base;
    overwrite(symbol, &(Elf64_Sym){symbol->st_name, symbol->st_info, STV_HIDDEN, 1, offset, 0}, sizeof *symbol);
  }
}

static void adapt_imports(const struct link_map *object, long table, long size, size_t first, unsigned needs) {
  const Elf64_Rela *relocations = table_of(object, table);
  for (size_t each = first; each < value_of(object, size) / sizeof *relocations; each++)
    if (ELF64_R_SYM(relocations[each].r_info)) adapt_import(object, ELF64_R_SYM(relocations[each].r_info), needs);
}

static Elf64_Word elf_hash(const char *name) {
  Elf64_Word hash = 0;
  for (; *name; name++) hash = (hash << 4) + *name, hash = (hash ^ (hash >> 24 & 0xf0)) & 0xfffffff;
  return hash;
}

// The loader refuses an object that needs a version which the shim lacks, so that need is changed to the oldest.
static void adapt_versions(const struct link_map *object) {
  const char *names = table_of(object, DT_STRTAB);
  EACH_NEED(need, object) {
    if (!stand_in_for(names + need->vn_file)) continue;
    Elf64_Word file = file_of(names + need->vn_file) - names;
    if (file != need->vn_file) overwrite(&need->vn_file, &file, sizeof file);
    EACH_VERSION(version, need) {
      const char *name = names + version->vna_name;
      size_t each = 0, length = 0;
      while (each < COUNT(exports) && !is_same(exports[each].version, name)) each++;
      while (name[length]) length++;
      if (each < COUNT(exports) || length < sizeof OLDEST_VERSION - 1) continue;
      Elf64_Word hash = elf_hash(OLDEST_VERSION);
      overwrite(name, OLDEST_VERSION, sizeof OLDEST_VERSION);
      overwrite(&version->vna_hash, &hash, sizeof hash);
    }
  }
}

static void adapt(const struct link_map *object) {
  const char *names = table_of(object, DT_STRTAB);
  unsigned needs = 0;
  for (const Elf64_Dyn *tag = object->dynamic; tag && tag->d_tag; tag++) {
    const struct stand_in *library = tag->d_tag == DT_NEEDED ? stand_in_for(names + tag->d_un.d_val) : NULL;
    if (!library) continue;
    Elf64_Xword file = file_of(names + tag->d_un.d_val) - names; // a path would not become one of the shim's names
    if (file != tag->d_un.d_val) overwrite(&tag->d_un.d_val, &file, sizeof file);
    needs |= 1 << (library - stand_ins);
  }
  if (!needs) return;
  adapt_imports(object, DT_RELA, DT_RELASZ, value_of(object, DT_RELACOUNT), needs);
  adapt_imports(object, DT_JMPREL, DT_PLTRELSZ, 0, needs);
  adapt_versions(object);
}

#include "static_tls.h"

HOOK unsigned la_objopen(const struct link_map *object, long namespace, void *cookie) {
  if (!has_started && !is_shim(object)) make_room_for_tls(object);
  if (!*hip_7) return 0;
  if (is_shim(object))
    refuse = (void *)(object->base + ((const Elf64_Ehdr *)object->base)->e_entry);
  else
    adapt(object);
  return 0;
}

HOOK void la_activity(void *cookie, unsigned state) { has_started |= state == CONSISTENT; }
