// Only a wgpu-native that runs on Vulkan needs one. Here it runs on Metal.
#include "platform/redirect.h"

namespace anydev::rt {

void Redirect::find_slot(const void* /*address*/) noexcept {}

bool Redirect::store(void* /*function*/) const noexcept { return false; }

}  // namespace anydev::rt
