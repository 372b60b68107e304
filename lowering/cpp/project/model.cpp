// The buffers and the launches of the model.
#include "${name}.h"

#include <optional>

#include "clave_runtime.hpp"

#ifdef __linux__
#include <link.h>
#include <signal.h>
#endif

#ifndef ${name}_WEIGHTS
#define ${name}_WEIGHTS "${name}.weights"
#endif

using namespace clave_runtime_1;

${tensors}
${embedding}
namespace {

const std::vector<const char*> source = {
#include "kernels.inc"
};

thread_local std::string last_error;

template <class Work>
int status_of(Work work) noexcept {
  try {
    work();
    return 0;
  } catch (const std::exception& error) {
    last_error = error.what();
    return 1;
  }
}

#ifdef __linux__
bool is_in_a_driver(void (*handler)(int)) {
  auto address = reinterpret_cast<uintptr_t>(handler);
  const auto holds = [](dl_phdr_info* library, size_t, void* wanted) -> int {
    const std::string path = library->dlpi_name, file = path.substr(path.rfind('/') + 1);
    const uintptr_t offset = *static_cast<uintptr_t*>(wanted) - library->dlpi_addr;
    for (const char* word : {"llvm", "clang", "ocl", "opencl", "comgr"})
      for (int n = 0; n < library->dlpi_phnum && contains(file, word); n++)
        if (offset - library->dlpi_phdr[n].p_vaddr < library->dlpi_phdr[n].p_memsz) return 1;
    return 0;
  };
  return dl_iterate_phdr(holds, &address);
}

// Puts back the host's signal handlers, which the LLVM inside a driver replaces with its own.
class KeptSignals {
 public:
  KeptSignals() {
    for (int n = 1; n < 32; n++) sigaction(n, nullptr, &before_[n]);
  }

  ~KeptSignals() {
    struct sigaction now;
    for (int n = 1; n < 32; n++)
      if (!sigaction(n, nullptr, &now) && is_in_a_driver(now.sa_handler))
        sigaction(n, &before_[n], nullptr);
  }

 private:
  struct sigaction before_[32];
};
#else
struct KeptSignals {};
#endif

}  // namespace

struct ${name}_state : Runtime {
  explicit ${name}_state([[maybe_unused]] Weights weights)
      : Runtime(${needs},
                source, ${options}, ${edits}) {
${setup}
  }

  void run([[maybe_unused]] const void* const* inputs, [[maybe_unused]] void* const* outputs) {
${steps}
  }

  bool has_run = false;
${members}
};

int ${name}_create(${name}_state** model, const char* weights) {
  return status_of([&] {
    if (!model) throw std::invalid_argument("there is no place for the model");
    [[maybe_unused]] const KeptSignals kept;
    *model = new ${name}_state(${weights});
  });
}

int ${name}_run(${name}_state* model, const void* const* inputs, void* const* outputs) {
  const int status = status_of([&] {
    if (!model || !outputs || (!inputs && ${name}_input_count > 0))
      throw std::invalid_argument("an argument is a null pointer");
    std::optional<KeptSignals> kept;  // a driver may generate code at a kernel's first launch
    if (!std::exchange(model->has_run, true)) kept.emplace();
    model->run(inputs, outputs);
  });
  if (status && model) model->drain();
  return status;
}

void ${name}_destroy(${name}_state* model) { delete model; }

const char* ${name}_error(void) { return last_error.c_str(); }
