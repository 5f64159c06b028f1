#include "platform/redirect.h"

#include "platform/windows/loader.h"

namespace anydev::rt {

void Redirect::find_slot(const void* address) noexcept {
  const HMODULE library = pin_library_with(address);
  if (library == nullptr) return;
  for_each_import(library, [this](const Import& each) {
    if (each.name == "GetProcAddress") slot_ = each.slot;
  });
}

bool Redirect::store(void* function) const noexcept { return replace_import(slot_, function); }

}  // namespace anydev::rt
