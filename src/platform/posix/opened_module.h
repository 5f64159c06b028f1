#pragma once

#include <dlfcn.h>

#include "platform/native_module.h"

namespace anydev::rt {

/// A module that the system's loader holds. Its constructors and destructors run in the scope of a
/// `Kept`, which undoes what they do to the thread.
template <class Kept>
class OpenedModule : public NativeModule {
 public:
  void* function(const std::string& name) const final { return dlsym(handle(), name.c_str()); }

 protected:
  /// False with dlerror(). `flags` add to RTLD_NOW and RTLD_LOCAL.
  bool open(const std::string& path, int flags) {
    const Kept kept;
    handle_.reset(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | flags));
    return handle_ != nullptr;
  }

  void* handle() const { return handle_.get(); }

 private:
  struct Close {
    void operator()(void* handle) const noexcept {
      const Kept kept;
      dlclose(handle);
    }
  };

  std::unique_ptr<void, Close> handle_;
};

}  // namespace anydev::rt
