// Intrusive reference counting.
#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <utility>

namespace anydev::rt {

/// A base for classes that are neither copied nor moved.
class Immovable {
 public:
  Immovable(const Immovable&) = delete;
  Immovable(Immovable&&) = delete;
  Immovable& operator=(const Immovable&) = delete;
  Immovable& operator=(Immovable&&) = delete;

 protected:
  Immovable() = default;
  ~Immovable() = default;
};

/// Starts with one reference. There are no weak references, so a sole owner needs no atomic write.
class RefCounted : Immovable {
 public:
  virtual ~RefCounted() = default;

  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    if (drop()) dispose();
  }
  /// Drops a reference. If it was the last, the count is left at one and the caller disposes.
  [[nodiscard]] bool drop() noexcept {
    if (sole_owner()) return true;
    if (references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return false;
    references_.store(1, std::memory_order_relaxed);
    return true;
  }
  /// Adds a reference for a caller that has none, unless the last is being dropped just now. Under
  /// the lock that this caller holds, dispose() must drop() again, and go on only if that is true.
  [[nodiscard]] bool revive() noexcept {
    uint32_t count = references_.load();
    while (count != 0 && !references_.compare_exchange_weak(count, count + 1)) {
    }
    return count != 0;
  }
  bool sole_owner() const noexcept { return references_.load(std::memory_order_acquire) == 1; }
  virtual void dispose() noexcept { delete this; }

 private:
  std::atomic<uint32_t> references_{1};
};

template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t) noexcept {}  // NOLINT(google-explicit-constructor)
  Ref(const Ref& other) noexcept : Ref(share(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(other.leak()) {}
  template <std::derived_from<T> U>
  Ref(Ref<U> other) noexcept : object_(other.leak()) {}  // NOLINT(google-explicit-constructor)
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  /// Takes over a reference that the caller holds.
  static Ref adopt(T* object) noexcept {
    Ref ref;
    ref.object_ = object;
    return ref;
  }
  /// Adds a reference.
  static Ref share(T* object) noexcept {
    if (object != nullptr) object->retain();
    return adopt(object);
  }
  [[nodiscard]] T* leak() noexcept { return std::exchange(object_, nullptr); }

  T* get() const noexcept { return object_; }
  T* operator->() const noexcept { return object_; }
  T& operator*() const noexcept { return *object_; }
  explicit operator bool() const noexcept { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

template <class T, class... Args>
Ref<T> make_ref(Args&&... args) {
  return Ref<T>::adopt(new T(std::forward<Args>(args)...));
}

template <class T>
Ref<T> share(T& object) noexcept {
  return Ref<T>::share(&object);
}

}  // namespace anydev::rt
