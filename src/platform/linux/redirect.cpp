#include "platform/redirect.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>

namespace anydev::rt {
namespace {

// NOLINTBEGIN(performance-no-int-to-ptr)

/// A 64-bit library as the loader has mapped it.
struct LoadedImage {
  bool holds(uint32_t segment_type, const void* address) const {
    return std::ranges::any_of(segments, [&](const Elf64_Phdr& segment) {
      const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - base - segment.p_vaddr;
      return segment.p_type == segment_type && offset < segment.p_memsz;
    });
  }

  uint64_t dynamic_value(int64_t tag) const {
    const auto segment = std::ranges::find(segments, uint32_t{PT_DYNAMIC}, &Elf64_Phdr::p_type);
    if (segment == segments.end()) return 0;
    const auto* entry = reinterpret_cast<const Elf64_Dyn*>(base + segment->p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
  }

  /// Some loaders turn these offsets into addresses.
  template <class Entry>
  const Entry* table(int64_t tag) const {
    const uint64_t place = dynamic_value(tag);
    return reinterpret_cast<const Entry*>(place < base ? base + place : place);
  }

  /// Where the loader has put the address of an import.
  void** slot_of(const char* import) const {
    const auto* symbols = table<Elf64_Sym>(DT_SYMTAB);
    const char* names = table<char>(DT_STRTAB);
    for (const auto& [start, bytes] : {std::pair(DT_RELA, DT_RELASZ), {DT_JMPREL, DT_PLTRELSZ}}) {
      const size_t count = dynamic_value(bytes) / sizeof(Elf64_Rela);
      for (const Elf64_Rela& entry : std::span(table<Elf64_Rela>(start), count)) {
        if (std::strcmp(names + symbols[ELF64_R_SYM(entry.r_info)].st_name, import) != 0) continue;
        return reinterpret_cast<void**>(base + entry.r_offset);
      }
    }
    return nullptr;
  }

  uintptr_t base = 0;
  std::span<const Elf64_Phdr> segments;
};

LoadedImage image_around(const void* address) {
  std::pair<const void*, LoadedImage> search{address, {}};
  const auto visit = [](dl_phdr_info* library, size_t, void* context) {
    auto& [wanted, found] = *static_cast<decltype(search)*>(context);
    const LoadedImage image{library->dlpi_addr, {library->dlpi_phdr, library->dlpi_phnum}};
    if (image.holds(PT_LOAD, wanted)) found = image;
    return found.segments.empty() ? 0 : 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.second;
}

}  // namespace

void Redirect::find_slot(const void* address) noexcept {
  slot_ = image_around(address).slot_of("dlsym");
}

bool Redirect::store(void* function) const noexcept {
  const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* const page = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(slot_) / size * size);
  // The loader makes the slot so after it has filled it.
  const bool is_read_only = image_around(slot_).holds(PT_GNU_RELRO, slot_);
  if (is_read_only && mprotect(page, size, PROT_READ | PROT_WRITE) != 0) return false;
  std::atomic_ref(*slot_).store(function);
  if (is_read_only) mprotect(page, size, PROT_READ);
  return true;
}

// NOLINTEND(performance-no-int-to-ptr)

}  // namespace anydev::rt
