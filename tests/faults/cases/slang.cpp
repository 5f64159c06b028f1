// Slang itself runs once, before the sweep: it is in another process, which meets no failure.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "faults/fixture.h"

namespace anydev::faults {
namespace {

std::string slang_file() {
  Trial::skip_unless(std::getenv("ANYDEV_SLANG_LIBRARY") != nullptr, "Slang is not installed");
  const std::string path = std::getenv("TMPDIR") + std::string("/fill.slang");
  std::ofstream(path) << "[shader(\"compute\")] [numthreads(1, 1, 1)]\n"
                         "void fill(RWStructuredBuffer<uint> y) { y[0] = 7; }";
  return path;
}

bool fills(const Module& module, const Device& dev) {
  const Tensor y = dev.zeros({1}, ANYDEV_U32);
  module.kernel("fill").launch({1, 1}, y);
  return y.to_vector<uint32_t>().at(0) == 7;
}

}  // namespace

SWEEP_AS(anydev_compile_file, "", kSlow) {
  Trial::skip_unless(trial.dev.backend() == "cpu", "it uses no device");
  const std::string path = slang_file();
  const std::string output = path + ".bin";
  compile_file("webgpu", path, output);
  const uintmax_t size = std::filesystem::file_size(output);
  std::filesystem::remove(output);
  trial.call(anydev_compile_file, "webgpu", path.c_str(), output.c_str(), nullptr, 0);
  EXPECT(std::filesystem::file_size(output) == size);
}

SWEEP_AS(anydev_module_load_file, "Slang that is in the cache", kSlow) {
  Trial::skip_unless(trial.dev.backend() == "vulkan", "the others take the same steps");
  const std::string path = slang_file();
  trial.dev.load(path);
  EXPECT(
      fills(trial.make<Module>(anydev_module_load_file, trial.dev.get(), path.c_str(), nullptr, 0),
            trial.dev));
}

}  // namespace anydev::faults
