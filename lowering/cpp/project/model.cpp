// The buffers and the launches of the model.
#include "${name}.h"

#include <optional>

#include "clave_resizing.hpp"

#ifdef __linux__
#include <link.h>
#include <signal.h>
#endif

#ifndef ${name}_WEIGHTS
#define ${name}_WEIGHTS "${name}.weights"
#endif

using namespace clave_runtime_1;

${tables}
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

void require_pointer(bool is_given) {
  if (!is_given) throw std::invalid_argument("an argument is a null pointer");
}

std::vector<Dimension> unknown_dimensions() {
  std::vector<Dimension> dimensions;
  for (auto* each = ${name}_dimensions; each->name; each++)
    dimensions.emplace_back(each->name, each->lowest, each->highest, each->is_from_data);
  return dimensions;
}

// Checks all but the open lengths.
Lengths checked(const ${name}_tensor& input, const ${name}_shape& shape) {
  if (input.is_optional && !shape.rank) return {input.lengths, input.lengths + input.rank};
  if (shape.rank != input.rank)
    throw std::invalid_argument("input '" + std::string(input.name) + "' has " +
                                std::to_string(shape.rank) + " axes, but should have " +
                                std::to_string(input.rank));
  require_pointer(shape.lengths || !shape.rank);
  const Lengths lengths(shape.lengths, shape.lengths + shape.rank);
  for (size_t axis = 0; axis < input.rank; axis++)
    if (!input.dimensions[axis])
      require(on_axis(input.name, lengths, axis), input.lengths[axis], "its fixed length");
  return lengths;
}

// Its open lengths, but for its own, are those of the other inputs' axes with the same names.
Lengths shape_of_past(const ${name}_tensor& past, size_t axis, size_t length,
                      const std::vector<Lengths>& shapes) {
  Lengths lengths(past.lengths, past.lengths + past.rank);
  for (size_t own = 0; own < past.rank; own++)
    for (size_t n = 0; past.dimensions[own] && n < shapes.size(); n++)
      for (size_t other = 0; other < shapes[n].size(); other++)
        if (const char* name = ${name}_inputs[n].dimensions[other])
          if (std::string(name) == past.dimensions[own]) lengths[own] = shapes[n][other];
  lengths[axis] = length;
  return lengths;
}

struct Output {
  cl_mem memory;
  std::vector<Size> lengths;
  Size bytes;
};

}  // namespace

struct ${name}_state : ResizableRuntime {
  explicit ${name}_state(Weights weights)
      : ResizableRuntime(${needs},
                         source, ${options}, ${edits}) {
    set_up(weights);
  }

  explicit ${name}_state(const ${name}_state* shared) : ResizableRuntime(shared) {
    Weights unread(nullptr);
    set_up(unread);
  }

  void set_up([[maybe_unused]] Weights& weights) {
${setup}
  }

  // Finds the dimensions of the inputs.
  void match([[maybe_unused]] const std::vector<Lengths>& shapes) {
${matching}
  }

  // Prepares all that the known dimensions decide.
  void fit() try {
${fitting}
  } catch (const std::overflow_error& error) {
    throw std::overflow_error("at " + known_values(dimensions) + ", " + error.what());
  }

  void enqueue([[maybe_unused]] const void* const* inputs) {
${steps}
  }

  void wait() {
${checks}
    finish();
  }

  Output output(size_t index) const {
    switch (index) {
${outputs}
    }
    throw std::out_of_range("there is no output " + std::to_string(index));
  }

  void resize(const ${name}_shape* inputs) {
    forget_dimensions();
    is_stepping = false;
    length = 0;
    std::vector<Lengths> shapes;
    for (size_t n = 0; ${name}_inputs[n].name; n++)
      shapes.push_back(checked(${name}_inputs[n], inputs[n]));
    is_kept.assign(shapes.size(), false);
    last_shapes.clear();
    resize(shapes);
  }

  void resize(const std::vector<Lengths>& shapes) try {
    match(shapes);
    fit();
  } catch (...) {
    forget_dimensions();
    throw;
  }

  void step(const ${name}_shape* given, const void* const* inputs) {
    if (std::none_of(is_present.begin(), is_present.end(), [](bool flag) { return flag; }))
      throw std::invalid_argument("the model has no state");
    forget_dimensions();
    is_stepping = true;
    const std::vector<Lengths> before = std::exchange(last_shapes, {});
    std::vector<Lengths> shapes(past_axes.size());
    is_kept.assign(shapes.size(), false);
    for (size_t n = 0; n < shapes.size(); n++) {
      if (past_axes[n] >= 0) continue;
      is_kept[n] = !inputs[n] && !${name}_inputs[n].is_optional && !before.empty();
      shapes[n] = is_kept[n] ? before[n] : checked(${name}_inputs[n], given[n]);
    }
    for (size_t n = 0; n < shapes.size(); n++)
      if (past_axes[n] >= 0) shapes[n] = shape_of_past(${name}_inputs[n], past_axes[n], length, shapes);
    resize(shapes);
    std::vector<int64_t> row;
    for (Size size : std::vector<Size>${row}) row.push_back(size.value());
    if (length && row != last_row)
      throw std::invalid_argument("the batch has changed: truncate the state to 0 first");
    run(inputs, nullptr);
    length = Size(${total}).value();
    last_shapes = shapes;
    last_row = row;
  }

  // Without `outputs`, they stay on the device.
  void run(const void* const* inputs, void* const* outputs) {
    std::optional<KeptSignals> kept;  // a driver may generate code at a kernel's first launch
    if (!std::exchange(has_run, true)) kept.emplace();
    forget_results();
    require_shapes();
    for (size_t n = 0; outputs && ${name}_outputs[n].name; n++)
      if (!output(n).bytes.is_known())
        throw std::invalid_argument("the size of output '" + std::string(${name}_outputs[n].name) +
                                    "' comes from data: use compute and read_output");
    enqueue(inputs);
    for (size_t n = 0; outputs && ${name}_outputs[n].name; n++) start_reading(n, outputs[n]);
    wait();
    has_results = true;
  }

  void start_reading(size_t index, void* target) {
    const Output found = output(index);
    if (is_stepping && is_present[index])
      throw std::invalid_argument("a step keeps its presents, and does not give them");
    read(target, found.memory, found.bytes.value());
  }

  // Of an output.
  size_t known(Size size) const {
    if (size.is_known()) return size.value();
    require_shapes();
    throw std::invalid_argument("the size of the output comes from data: call compute first");
  }

  void require_whole_run() const {
    if (is_stepping) throw std::invalid_argument("the last call was a step: call resize first");
  }

  void require_shapes() const {
    for (const Dimension& each : dimensions)
      if (!each.is_from_data && !each.is_known())
        throw std::invalid_argument("dimension '" + each.name + "' is open: call resize first");
  }

  void forget_results() {
    has_results = false;
    for (Dimension& each : dimensions)
      if (each.is_from_data) each.forget();
  }

  void forget_dimensions() {
    has_results = false;
    for (Dimension& each : dimensions) each.forget();
  }

  bool has_run = false, has_results = false, is_stepping = false;
  size_t length = 0;                  // of the caches
  std::vector<Lengths> last_shapes;   // of the inputs, if the last call was a step that worked
  std::vector<int64_t> last_row;      // the open sizes of a row of the caches
  std::vector<bool> is_kept;          // for each input, whether it stays as the last step had it
  std::vector<Dimension> dimensions = unknown_dimensions();
${members}
};

namespace {

// After an error, nothing still reads or writes the caller's memory.
template <class Work>
int status_on(${name}_state* model, Work work) noexcept {
  const int status = status_of([&] {
    require_pointer(model);
    work();
  });
  if (status && model) model->drain();
  return status;
}

}  // namespace

int ${name}_create(${name}_state** model, const char* weights) {
  return status_of([&] {
    if (!model) throw std::invalid_argument("there is no place for the model");
    [[maybe_unused]] const KeptSignals kept;
    *model = new ${name}_state(${weights});
  });
}

int ${name}_share(${name}_state** model, const ${name}_state* source) {
  return status_of([&] {
    require_pointer(model && source);
    *model = new ${name}_state(source);
  });
}

int ${name}_run(${name}_state* model, const void* const* inputs, void* const* outputs) {
  return status_on(model, [&] {
    require_pointer(outputs && (inputs || ${name}_input_count == 0));
    model->require_whole_run();
    model->run(inputs, outputs);
  });
}

int ${name}_resize(${name}_state* model, const ${name}_shape* inputs) {
  return status_on(model, [&] {
    require_pointer(inputs || ${name}_input_count == 0);
    model->resize(inputs);
  });
}

int ${name}_output_lengths(${name}_state* model, size_t index, size_t* lengths) {
  return status_on(model, [&] {
    Lengths found;
    for (Size length : model->output(index).lengths) found.push_back(model->known(length));
    require_pointer(lengths || found.empty());
    std::copy(found.begin(), found.end(), lengths);
  });
}

int ${name}_output_bytes(${name}_state* model, size_t index, size_t* bytes) {
  return status_on(model, [&] {
    require_pointer(bytes);
    *bytes = model->known(model->output(index).bytes);
  });
}

int ${name}_compute(${name}_state* model, const void* const* inputs) {
  return status_on(model, [&] {
    require_pointer(inputs || ${name}_input_count == 0);
    model->require_whole_run();
    model->run(inputs, nullptr);
  });
}

int ${name}_step(${name}_state* model, const ${name}_shape* shapes, const void* const* inputs) {
  return status_on(model, [&] {
    require_pointer(shapes && inputs);
    model->step(shapes, inputs);
  });
}

int ${name}_length(${name}_state* model, size_t* length) {
  return status_on(model, [&] {
    require_pointer(length);
    *length = model->length;
  });
}

int ${name}_truncate(${name}_state* model, size_t length) {
  return status_on(model, [&] {
    if (length > model->length)
      throw std::invalid_argument("the length should be from 0 to " + std::to_string(model->length));
    model->length = length;
  });
}

int ${name}_read_output(${name}_state* model, size_t index, void* output) {
  return status_on(model, [&] {
    if (!model->has_results) throw std::invalid_argument("there are no outputs: call compute first");
    model->start_reading(index, output);
    model->finish();
  });
}

void ${name}_destroy(${name}_state* model) { delete model; }

const char* ${name}_error(void) { return last_error.c_str(); }
