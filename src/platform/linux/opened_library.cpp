#include <dlfcn.h>
#include <link.h>

#include <atomic>

#include "platform/linux/affinity.h"
#include "platform/linux/loaders.h"
#include "platform/linux/proc.h"
#include "platform/posix/opened_module.h"
#include "platform/posix/system.h"

namespace anydev::rt {
namespace {

/// The loader hands back an old library whose path matches, and descriptors' numbers are reused. So
/// each load spells its path in a new way: a counter's bits, as "/." and "/".
std::string fresh_path(const FileDescriptor& file) {
  static constinit std::atomic<uint64_t> loads{1};
  std::string path = descriptor_folder();
  for (uint64_t bits = loads++; bits != 0; bits >>= 1U) path += (bits & 1U) != 0 ? "/." : "/";
  return text("{}/{}", path, file.get());
}

/// The loader prefers the process's symbols to a library's own, unless those are protected.
/// RTLD_DEEPBIND would also take it past the process's malloc.
std::string with_symbols_protected(std::string_view binary) {
  std::string patched(binary);
  for (const auto& [name, entry, info_offset] : ElfImage(binary).dynamic_symbols()) {
    if (entry.st_shndx == SHN_UNDEF || ELF64_ST_VISIBILITY(entry.st_other) != STV_DEFAULT) continue;
    if (ELF64_ST_BIND(entry.st_info) == STB_GNU_UNIQUE) {
      // The C++ library's own variables must stay one in the process.
      if (name.starts_with("_ZNSt")) continue;
      patched[info_offset] = static_cast<char>(ELF64_ST_INFO(STB_WEAK, entry.st_info));
    }
    patched[info_offset + 1] = static_cast<char>(entry.st_other | STV_PROTECTED);
  }
  return patched;
}

/// The addresses that the image takes, from its base.
uint64_t loaded_size(const ElfImage& image) {
  uint64_t size = 0;
  for (const elf::Segment& segment : image.segments()) {
    if (segment.p_type == PT_LOAD) size = std::max(size, segment.p_vaddr + segment.p_memsz);
  }
  return size;
}

class OpenedLibrary final : public OpenedModule<CallerKept> {
 public:
  OpenedLibrary(std::string_view binary, const Dependencies& needs) {
    const FileDescriptor file = memory_file(with_symbols_protected(binary));
    link_map* map = nullptr;
    if (!open(fresh_path(file), needs.lingers ? RTLD_NODELETE : 0) ||
        (!needs.lingers && !needs.keep_libraries()) ||
        dlinfo(handle(), RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
      const std::string_view reason = dlerror();
      const size_t after_path = reason.starts_with("/proc/") ? reason.find(' ') + 1 : 0;
      fail(Code::kCompileError, "cannot load the module as a shared library for this CPU: {}",
           reason.substr(after_path));
    }
    memory = {reinterpret_cast<const std::byte*>(map->l_addr), loaded_size(ElfImage(binary))};
  }
};

}  // namespace

std::unique_ptr<NativeModule> open_library(std::string_view binary, const Dependencies& needs) {
  return std::make_unique<OpenedLibrary>(binary, needs);
}

}  // namespace anydev::rt
