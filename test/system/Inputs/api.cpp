// api MODEL.onnx MODEL.pb: uses the rest of the C API, and fails at the first surprise.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <unistd.h>

#include <cassert>
#include <clave.hpp>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <thread>

using namespace clave;

static bool says(const char* words) { return std::strstr(clave_last_error(), words); }

static long resident_kilobytes() {
  long total, resident;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * sysconf(_SC_PAGESIZE) / 1024;
}

static void bad_handles() {
  const Shape shape(CLAVE_FLOAT32, {2, 3});
  size_t size = 7;
  assert(clave_shape_rank(&size, nullptr) == CLAVE_BAD_HANDLE && says("null") && size == 7);
  assert(clave_shape_rank(&size, (clave_shape)&size) == CLAVE_BAD_HANDLE);
  assert(clave_shape_rank(nullptr, shape) == CLAVE_BAD_INPUT);
  assert(clave_program_wait((clave_program)(clave_shape)shape) == CLAVE_BAD_HANDLE);
  assert(says("expected a clave_program, but got a clave_shape"));
  clave_builder builder = call(clave_builder_create);
  assert(clave_destroy(builder) == CLAVE_OK && clave_destroy(builder) == CLAVE_BAD_HANDLE);
  std::thread([] { assert(!*clave_last_error()); }).join();
  clave_program program;
  clave_op op;
  assert(clave_parse_onnx(&program, nullptr, nullptr) == CLAVE_BAD_INPUT);
  assert(clave_parse_onnx(&program, "missing.onnx", nullptr) == CLAVE_BAD_MODEL && says("missing"));
  assert(clave_op_create(&op, "conv", "{\"stride\": 2}") == CLAVE_BAD_INPUT && says("strides"));
}

static Program sums_of_rows() {
  Builder b;
  const Shape shape(CLAVE_FLOAT32, {2, 3});
  const auto x = b.add_instruction("add", {b.add_parameter("x", shape), b.add_allocation(shape)});
  const auto y = b.add_instruction({"reduce", R"({"kind": "add", "axes": [1]})"}, {x});
  assert(y.shape() == Shape(CLAVE_FLOAT32, {2}));
  b.add_result("y", y);
  return b.finish();
}

static void strides_and_device_memory() {
  const float values[] = {1, 2, 3, 4, 5, 6};
  const Shape by_columns(CLAVE_FLOAT32, {2, 3}, {1, 2});
  assert(by_columns.bytes() == 24 && by_columns.strides() == Lengths({1, 2}));
  const auto on_host = sums_of_rows().compile("ref").run({{"x", {by_columns, values}}});
  assert(on_host[0].data<float>()[0] == 9);

  CompileOptions options;
  options.set_offload_copy(false);
  options.set_fast_math(false);
  const auto compiled = sums_of_rows().compile("auto", options);
  const cl_mem buffer = clCreateBuffer((cl_context)compiled.context(), 0, 24, nullptr, nullptr);
  const auto queue = (cl_command_queue)compiled.queue();
  clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 24, values, 0, nullptr, nullptr);
  const auto sums = compiled.run({{"x", Argument::on_device({CLAVE_FLOAT32, {2, 3}}, buffer)}})[0];
  float found[2];
  clEnqueueReadBuffer(queue, (cl_mem)sums.buffer(), CL_FALSE, 0, 8, found, 0, nullptr, nullptr);
  compiled.wait();
  assert(found[1] == 15 && sums.to_host().data<float>()[0] == 6);
  clReleaseMemObject(buffer);
}

static void an_operator_on_the_device() {
  const auto shape = [](void*, const char*, size_t, const clave_shape*, clave_shape* outputs) {
    const size_t length = 2;
    return clave_shape_create(outputs, CLAVE_INT32, 1, &length, nullptr);
  };
  const auto last_two = [](void*, const char*, void* queue, size_t, const clave_argument* inputs,
                           const clave_argument* outputs) {
    clEnqueueCopyBuffer((cl_command_queue)queue, (cl_mem)call(clave_argument_buffer, inputs[0]),
                        (cl_mem)call(clave_argument_buffer, outputs[0]), 4, 0, 8, 0, nullptr, nullptr);
    return CLAVE_OK;
  };
  check(clave_register_op("last_two", 1, shape, last_two, 1, nullptr, nullptr, nullptr));
  const int values[] = {1, 2, 3};
  Builder b;
  b.add_result("y", b.add_instruction("last_two", {b.add_constant({{CLAVE_INT32, {3}}, values})}));
  assert(b.finish().compile().run({})[0].data<int>()[1] == 3);
}

static void importing_and_storing(const char* onnx, const char* graph_def) {
  ImportOptions options;
  options.set_default_dimension(3);
  const auto program = parse_onnx(onnx, options);
  assert(program.parameter_shape("x").lengths()[0] == 3 && program.output_names()[0] == "y");
  std::ifstream file(onnx, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  assert(parse_onnx_buffer(bytes.data(), bytes.size(), options) == program);
  options.set_input_shape("x", {2, 3, 8, 8});
  options.add_output("c");
  options.set_loop_limit(5);
  assert(parse_onnx(onnx, options).output_shape(0) == Shape(CLAVE_FLOAT32, {2, 5, 8, 8}));
  assert(!parse_tf(graph_def).parameter_names().empty());
  assert(program.quantize_fp16({"dot"}).text().find("f16") != std::string::npos);
  assert(!(program.quantize_bf16() == program));
  program.save("saved.txt", "json");
  assert(load("saved.txt", "JSON") == program);
}

static void open_sizes(const char* onnx) {
  ImportOptions options;
  options.set_open_sizes(true);
  assert(parse_onnx(onnx, options).parameter_shape("x").dimensions()[0].highest == 2147483647);
  options.set_dimension_range("batch", 2, 9, 4);
  parse_onnx(onnx, options).compile().save("open.clave");
  const auto compiled = load("open.clave");
  const auto open = compiled.output_shape(0);
  const auto axes = open.dimensions();
  assert(open.is_open() && axes[0].name == "batch" && axes[0].lowest == 2 && axes[0].highest == 9);
  assert(axes[1].name.empty() && axes[1].lowest == 7 && axes[1].highest == 7);

  size_t size;
  const size_t* sizes;
  clave_argument x;
  assert(clave_shape_lengths(&sizes, open) == CLAVE_BAD_INPUT && says("[batch, 7] is open"));
  assert(clave_shape_strides(&sizes, open) == CLAVE_BAD_INPUT);
  assert(clave_shape_elements(&size, open) == CLAVE_BAD_INPUT);
  assert(clave_shape_bytes(&size, open) == CLAVE_BAD_INPUT);
  assert(clave_shape_dimension_lowest(&size, open, 2) == CLAVE_BAD_INPUT && says("no axis 2"));
  assert(clave_argument_create(&x, open, &size) == CLAVE_BAD_INPUT);
  assert(clave_argument_generate(&x, open, 0) == CLAVE_BAD_INPUT);

  const auto images = Argument::generate({CLAVE_FLOAT32, {10, 3, 8, 8}});
  const auto first = [&](size_t n) { return Argument({CLAVE_FLOAT32, {n, 3, 8, 8}}, images.data()); };
  const auto most = compiled.run({{"x", first(9)}})[0];
  for (size_t batch : {2, 5})
    assert(compiled.run({{"x", first(batch)}})[0] == Argument({CLAVE_FLOAT32, {batch, 7}}, most.data()));
  try {
    compiled.run({{"x", first(10)}});
    assert(false);
  } catch (const Error& error) {
    assert(error.status == CLAVE_BAD_INPUT && says("dimension 'batch' should be in 2..9"));
  }

  clave_program program;
  options.set_dimension_range("seq", 1);
  assert(clave_parse_onnx(&program, onnx, options) == CLAVE_BAD_INPUT && says("dimension 'seq'"));
  options.set_open_sizes(false);
  assert(!parse_onnx(onnx, options).output_shape(0).is_open());
}

static void threads_and_cycles() {
  const auto compiled = sums_of_rows().compile();
  compiled.save("sums.clave");
  std::vector<std::thread> threads;
  for (size_t seed = 0; seed < 4; seed++)
    threads.emplace_back([&compiled, seed] {
      const auto x = Argument::generate({CLAVE_FLOAT32, {2, 3}}, seed);
      const auto first = compiled.run({{"x", x}})[0];
      for (int n = 0; n < 300; n++) assert(compiled.run({{"x", x}})[0] == first);
    });
  for (auto& thread : threads) thread.join();

  long warm = 0;
  for (size_t cycle = 0; cycle < 11000; cycle++) {
    if (cycle == 1000) warm = resident_kilobytes();
    load("sums.clave").run({{"x", Argument::generate({CLAVE_FLOAT32, {2, 3}}, cycle)}});
  }
  std::cout << resident_kilobytes() - warm << "\n";
}

int main(int, char** paths) {
  bad_handles();
  strides_and_device_memory();
  an_operator_on_the_device();
  importing_and_storing(paths[1], paths[2]);
  open_sizes(paths[1]);
  threads_and_cycles();
}
