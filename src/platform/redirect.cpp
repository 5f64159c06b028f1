#include "platform/redirect.h"

namespace anydev::rt {

Redirect::Redirect(const void* address, SymbolLookup replacement, SymbolLookup& original) noexcept {
  find_slot(address);
  if (slot_ == nullptr) return;
  original_ = *slot_;
  original = reinterpret_cast<SymbolLookup>(original_);
  if (!store(reinterpret_cast<void*>(replacement))) slot_ = nullptr;
}

Redirect::~Redirect() {
  if (slot_ != nullptr) store(original_);
}

}  // namespace anydev::rt
