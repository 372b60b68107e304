// Clave's C API for C++17. Handles free themselves, copies share them, and errors are exceptions.
#ifndef CLAVE_HPP
#define CLAVE_HPP

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "clave.h"

namespace clave {

struct Error : std::runtime_error {
  explicit Error(clave_status status) : std::runtime_error(clave_last_error()), status(status) {}
  clave_status status;
};

inline void check(clave_status status) {
  if (status != CLAVE_OK) throw Error(status);
}

// The result of a function of the C API.
template <class Result, class... Parameters, class... Arguments>
Result call(clave_status (*function)(Result*, Parameters...), const Arguments&... arguments) {
  Result result{};
  check(function(&result, arguments...));
  return result;
}

// It takes a C handle over, and passes for one.
template <class Raw>
class Handle {
 public:
  explicit Handle(Raw raw) : raw_(raw, clave_destroy) {}
  operator Raw() const { return raw_.get(); }

 private:
  std::shared_ptr<std::remove_pointer_t<Raw>> raw_;
};

using Lengths = std::vector<size_t>;
using Names = std::vector<const char*>;

// An axis. A fixed one has no name.
struct Dimension {
  std::string name;
  size_t lowest, highest;
};

struct Shape : Handle<clave_shape> {
  using Handle::Handle;
  Shape(clave_type type, const Lengths& lengths, const Lengths& strides = {})
      : Handle(create(type, lengths, strides)) {}

  clave_type type() const { return call(clave_shape_type, *this); }
  Lengths lengths() const { return listed(call(clave_shape_lengths, *this)); }
  Lengths strides() const { return listed(call(clave_shape_strides, *this)); }
  size_t elements() const { return call(clave_shape_elements, *this); }
  size_t bytes() const { return call(clave_shape_bytes, *this); }
  bool operator==(const Shape& other) const { return call(clave_shape_equal, *this, other); }

  bool is_open() const { return call(clave_shape_is_open, *this); }
  std::vector<Dimension> dimensions() const {
    std::vector<Dimension> found(call(clave_shape_rank, *this));
    for (size_t axis = 0; axis < found.size(); axis++)
      found[axis] = {call(clave_shape_dimension_name, *this, axis),
                     call(clave_shape_dimension_lowest, *this, axis),
                     call(clave_shape_dimension_highest, *this, axis)};
    return found;
  }

 private:
  Lengths listed(const size_t* first) const { return {first, first + call(clave_shape_rank, *this)}; }

  static clave_shape create(clave_type type, const Lengths& lengths, const Lengths& strides) {
    if (!strides.empty() && strides.size() != lengths.size())
      throw std::invalid_argument("there should be a stride for each length");
    return call(clave_shape_create, type, lengths.size(), lengths.data(),
                strides.empty() ? nullptr : strides.data());
  }
};

struct Argument : Handle<clave_argument> {
  using Handle::Handle;
  Argument(const Shape& shape, const void* data)
      : Handle(call(clave_argument_create, shape, const_cast<void*>(data))) {}

  static Argument generate(const Shape& shape, size_t seed = 0) {
    return Argument(call(clave_argument_generate, shape, seed));
  }
  static Argument on_device(const Shape& shape, void* buffer) {
    return Argument(call(clave_argument_create_on_device, shape, buffer));
  }

  Shape shape() const { return Shape(call(clave_argument_shape, *this)); }
  template <class T = void>
  T* data() const { return static_cast<T*>(call(clave_argument_data, *this)); }
  void* buffer() const { return call(clave_argument_buffer, *this); }
  Argument to_host() const { return Argument(call(clave_argument_to_host, *this)); }
  bool operator==(const Argument& other) const { return call(clave_argument_equal, *this, other); }
};

using Arguments = std::map<std::string, Argument>;

namespace detail {

struct Named {
  explicit Named(const Arguments& arguments) {
    for (const auto& [name, argument] : arguments) {
      names.push_back(name.c_str());
      values.push_back(argument);
    }
  }
  Names names;
  std::vector<clave_argument> values;
};

template <class Owner, class Raw>
std::vector<Owner> owned(const std::vector<Raw>& handles) {
  return std::vector<Owner>(handles.begin(), handles.end());
}

}  // namespace detail

struct ImportOptions : Handle<clave_import_options> {
  ImportOptions() : Handle(call(clave_import_options_create)) {}
  void set_default_dimension(size_t n) { check(clave_import_options_set_default_dimension(*this, n)); }
  void set_input_shape(const std::string& name, const Lengths& lengths) {
    check(clave_import_options_set_input_shape(*this, name.c_str(), lengths.size(), lengths.data()));
  }
  void set_open_sizes(bool value) { check(clave_import_options_set_open_sizes(*this, value)); }
  void set_dimension_range(const std::string& name, size_t lowest, size_t highest = CLAVE_UNSET,
                           size_t typical = CLAVE_UNSET) {
    check(clave_import_options_set_dimension_range(*this, name.c_str(), lowest, highest, typical));
  }
  void set_loop_limit(size_t limit) { check(clave_import_options_set_loop_limit(*this, limit)); }
  void set_nhwc(bool nhwc) { check(clave_import_options_set_nhwc(*this, nhwc)); }
  void add_output(const std::string& name) { check(clave_import_options_add_output(*this, name.c_str())); }
};

struct CompileOptions : Handle<clave_compile_options> {
  CompileOptions() : Handle(call(clave_compile_options_create)) {}
  void set_offload_copy(bool value) { check(clave_compile_options_set_offload_copy(*this, value)); }
  void set_fast_math(bool value) { check(clave_compile_options_set_fast_math(*this, value)); }
  void set_device(const std::string& name) { check(clave_compile_options_set_device(*this, name.c_str())); }
};

struct Calibration : Handle<clave_calibration> {
  Calibration() : Handle(call(clave_calibration_create)) {}
  void add(const Arguments& arguments) {
    const detail::Named named(arguments);
    check(clave_calibration_add(*this, arguments.size(), named.names.data(), named.values.data()));
  }
};

struct Program : Handle<clave_program> {
  using Handle::Handle;

  Program compile(const std::string& target = "auto", const CompileOptions& options = {}) const {
    return Program(call(clave_program_compile, *this, target.c_str(), options));
  }
  Program quantize_fp16(const Names& ops = {}) const {
    return Program(call(clave_quantize_fp16, *this, ops.size(), ops.data()));
  }
  Program quantize_bf16(const Names& ops = {}) const {
    return Program(call(clave_quantize_bf16, *this, ops.size(), ops.data()));
  }
  Program quantize_int4() const { return Program(call(clave_quantize_int4, *this)); }
  Program quantize_int8(const Calibration& calibration, const Names& ops = {}) const {
    return Program(call(clave_quantize_int8, *this, calibration, ops.size(), ops.data()));
  }

  std::vector<std::string> parameter_names() const {
    return names(clave_program_parameter_name, call(clave_program_parameter_count, *this));
  }
  std::vector<std::string> output_names() const {
    return names(clave_program_output_name, call(clave_program_output_count, *this));
  }
  Shape parameter_shape(const std::string& name) const {
    return Shape(call(clave_program_parameter_shape, *this, name.c_str()));
  }
  Shape output_shape(size_t index) const { return Shape(call(clave_program_output_shape, *this, index)); }

  std::vector<Argument> run(const Arguments& arguments) const {
    const detail::Named named(arguments);
    std::vector<clave_argument> outputs(call(clave_program_output_count, *this));
    check(clave_program_run(*this, arguments.size(), named.names.data(), named.values.data(),
                            outputs.size(), outputs.data()));
    return detail::owned<Argument>(outputs);
  }

  std::string text() const { return call(clave_program_text, *this); }
  void print() const { check(clave_program_print(*this)); }
  void save(const std::string& path, const char* format = nullptr) const {
    check(clave_program_save(*this, path.c_str(), format));
  }
  void* context() const { return call(clave_program_context, *this); }
  void* queue() const { return call(clave_program_queue, *this); }
  void wait() const { check(clave_program_wait(*this)); }
  bool operator==(const Program& other) const { return call(clave_program_equal, *this, other); }

 private:
  template <class Function>
  std::vector<std::string> names(Function name, size_t count) const {
    std::vector<std::string> found;
    for (size_t index = 0; index < count; index++) found.push_back(call(name, *this, index));
    return found;
  }
};

struct State : Handle<clave_state> {
  explicit State(const Program& program, const Arguments& constants = {})
      : Handle(create(program, detail::Named(constants))) {}

  std::vector<Argument> step(const Arguments& arguments) {
    const detail::Named named(arguments);
    std::vector<clave_argument> outputs(call(clave_state_output_count, *this));
    check(clave_state_step(*this, arguments.size(), named.names.data(), named.values.data(),
                           outputs.size(), outputs.data()));
    return detail::owned<Argument>(outputs);
  }
  std::string output_name(size_t index) const { return call(clave_state_output_name, *this, index); }
  size_t length() const { return call(clave_state_length, *this); }
  void truncate(size_t length) { check(clave_state_truncate(*this, length)); }

 private:
  static clave_state create(const Program& program, const detail::Named& named) {
    return call(clave_state_create, program, named.names.size(), named.names.data(), named.values.data());
  }
};

inline Program parse_onnx(const std::string& path, const ImportOptions& options = {}) {
  return Program(call(clave_parse_onnx, path.c_str(), options));
}
inline Program parse_onnx_buffer(const void* data, size_t size, const ImportOptions& options = {}) {
  return Program(call(clave_parse_onnx_buffer, data, size, options));
}
inline Program parse_tf(const std::string& path, const ImportOptions& options = {}) {
  return Program(call(clave_parse_tf, path.c_str(), options));
}
inline Program load(const std::string& path, const char* format = nullptr) {
  return Program(call(clave_program_load, path.c_str(), format));
}

struct Op : Handle<clave_op> {
  Op(const char* name, const char* attributes = nullptr)
      : Handle(call(clave_op_create, name, attributes)) {}
};

struct Value : Handle<clave_value> {
  using Handle::Handle;
  Shape shape() const { return Shape(call(clave_value_shape, *this)); }
};

struct Builder : Handle<clave_builder> {
  Builder() : Handle(call(clave_builder_create)) {}

  Value add_parameter(const std::string& name, const Shape& shape) {
    return Value(call(clave_builder_add_parameter, *this, name.c_str(), shape));
  }
  Value add_constant(const Argument& argument) {
    return Value(call(clave_builder_add_constant, *this, argument));
  }
  Value add_allocation(const Shape& shape) { return Value(call(clave_builder_add_allocation, *this, shape)); }
  std::vector<Value> add_instructions(const Op& op, const std::vector<Value>& inputs, size_t count) {
    const std::vector<clave_value> given(inputs.begin(), inputs.end());
    std::vector<clave_value> outputs(count);
    check(clave_builder_add_instruction(*this, op, given.size(), given.data(), count, outputs.data()));
    return detail::owned<Value>(outputs);
  }
  Value add_instruction(const Op& op, const std::vector<Value>& inputs) {
    return add_instructions(op, inputs, 1)[0];
  }
  void add_result(const std::string& name, const Value& value) {
    check(clave_builder_add_result(*this, name.c_str(), value));
  }
  Program finish() { return Program(call(clave_builder_finish, *this)); }
};

}  // namespace clave

#endif
