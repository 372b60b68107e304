// The buffers and the launches of the model.
#include "${name}.h"

#include "clave_runtime.hpp"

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

${members}
};

int ${name}_create(${name}_state** model, const char* weights) {
  return status_of([&] {
    if (!model) throw std::invalid_argument("there is no place for the model");
    *model = new ${name}_state(${weights});
  });
}

int ${name}_run(${name}_state* model, const void* const* inputs, void* const* outputs) {
  const int status = status_of([&] {
    if (!model || !outputs || (!inputs && ${name}_input_count > 0))
      throw std::invalid_argument("an argument is a null pointer");
    model->run(inputs, outputs);
  });
  if (status && model) model->drain();
  return status;
}

void ${name}_destroy(${name}_state* model) { delete model; }

const char* ${name}_error(void) { return last_error.c_str(); }
