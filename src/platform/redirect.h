// Stands between a loaded library and the symbols that it looks up at run time.
#pragma once

#include "support/ref.h"

namespace anydev::rt {

/// The system's function that finds a symbol in a library.
using SymbolLookup = void* (*)(void* library, const char* name);

/// While it lives, the lookups by the library that holds `address` go to `replacement`. Other
/// libraries are not affected.
class Redirect : Immovable {
 public:
  /// `original` is set before any call arrives.
  Redirect(const void* address, SymbolLookup replacement, SymbolLookup& original) noexcept;
  ~Redirect();

  /// False if the library looks nothing up, or the system forbids the change.
  bool is_in_place() const { return slot_ != nullptr; }

 private:
  // Each system defines these two. The first leaves `slot_` null if the library has none.
  void find_slot(const void* address) noexcept;
  bool store(void* function) const noexcept;

  void** slot_ = nullptr;
  void* original_ = nullptr;
};

}  // namespace anydev::rt
