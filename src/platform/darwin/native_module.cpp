#include "platform/native_module.h"

#include <dlfcn.h>

#include <algorithm>

#include "platform/darwin/executable_file.h"
#include "platform/host_state.h"
#include "platform/posix/imports.h"
#include "platform/posix/opened_module.h"
#include "platform/posix/system.h"
#include "support/mach_o.h"

namespace anydev::rt {
namespace {

bool needs_only_c_library(const MachImage& image) {
  return std::ranges::all_of(image.libraries, [](std::string_view path) {
    return path.starts_with("/usr/lib/libSystem.");
  });
}

/// Each symbol names the library that defines it, so a module's own bind to itself.
class LoadedLibrary final : public OpenedModule<DefaultFloatMode> {
 public:
  explicit LoadedLibrary(std::string_view binary) {
    const MachImage image(binary);
    const bool stays =
        !needs_only_c_library(image) || std::ranges::any_of(image.imports, keeps_code);
    may_print = stays || std::ranges::any_of(image.imports, prints);
    for (const LibraryFile::Export& each : image.exports) {
      if (each.is_function) exported_functions.emplace_back(each.name);
    }

    const ExecutableFile file("module.dylib", binary);
    if (!open(file.path(), RTLD_FIRST | (stays ? RTLD_NODELETE : 0))) {
      fail(Code::kCompileError, "cannot load the module as a shared library for this CPU: {}",
           dlerror());
    }
    for (const LibraryFile::Export& each : image.exports) {
      Dl_info info{};
      if (dladdr(function(std::string(each.name)), &info) == 0) continue;
      memory = {static_cast<const std::byte*>(info.dli_fbase), image.loaded_size};
      break;
    }
  }
};

}  // namespace

void check_library(std::string_view contents) {
  // One for several processors, of which the loader checks each part's place.
  if (contents.starts_with("\xca\xfe\xba\xbe")) return;
  if (!MachImage::starts(contents)) invalid("it is not a shared library");
  const MachImage image(contents);
}

bool NativeModule::starts(std::string_view data) { return MachImage::starts(data); }

std::optional<std::vector<std::string_view>> NativeModule::c_imports(std::string_view binary) {
  const MachImage image(binary);
  return needs_only_c_library(image) ? std::optional(image.imports) : std::nullopt;
}

std::unique_ptr<NativeModule> NativeModule::load(std::string_view binary) {
  return std::make_unique<LoadedLibrary>(binary);
}

}  // namespace anydev::rt
