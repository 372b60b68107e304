// run [--repeat N] [--weights FILE] INPUT.npy... OUTPUT.npy...
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>

#include "${name}.h"
#include "npy.hpp"

namespace {

const std::vector<npy::Format> input_formats = {${input_formats}};
const std::vector<npy::Format> output_formats = {${output_formats}};

static_assert(npy::any_length == ${name}_OPEN);

npy::Shape shape_of(const ${name}_tensor& tensor) {
  return {tensor.lengths, tensor.lengths + tensor.rank};
}

std::string spelled_shape(const ${name}_tensor& tensor) {
  std::string text = "(";
  for (size_t axis = 0; axis < tensor.rank; axis++) {
    const char* formula = tensor.dimensions[axis];
    text += (formula ? formula : std::to_string(tensor.lengths[axis])) + ",";
  }
  return text + ")";
}

std::string usage() {
  std::string text = "usage: run [--repeat N] [--weights FILE], and then a .npy file for each of";
  const auto list = [&](const char* role, const ${name}_tensor* tensor) {
    for (; tensor->name; tensor++)
      text += std::string("\n  ") + role + tensor->name + ": " + tensor->type +
              spelled_shape(*tensor) + (tensor->is_optional ? ", optional" : "");
  };
  list("input  ", ${name}_inputs);
  list("output ", ${name}_outputs);
  return text;
}

void run(const std::filesystem::path& program, const std::vector<std::string>& arguments) {
  const auto beside = program.parent_path() / "${name}.weights";
  std::string weights = std::filesystem::exists(beside) ? beside.string() : "";
  std::vector<std::string> files;
  int repeats = 0;
  for (size_t n = 0; n < arguments.size(); n++) {
    const bool has_value = n + 1 < arguments.size();
    if (arguments[n] == "--repeat" && has_value) repeats = std::atoi(arguments[++n].c_str());
    else if (arguments[n] == "--weights" && has_value) weights = arguments[++n];
    else if (arguments[n].rfind("--", 0) == 0) throw std::invalid_argument(usage());
    else files.push_back(arguments[n]);
  }
  const bool has_all = files.size() == input_formats.size() + output_formats.size();
  if (!has_all && files.size() != ${required_count} + output_formats.size())
    throw std::invalid_argument(usage());

  std::vector<npy::Array> given(input_formats.size());
  std::vector<npy::Shape> shapes(given.size());
  std::vector<const void*> inputs(given.size());
  auto file = files.begin();
  for (size_t n = 0; n < given.size(); n++) {
    if (!has_all && ${name}_inputs[n].is_optional) continue;
    given[n] = npy::read_array(*file++, input_formats[n], shape_of(${name}_inputs[n]));
    shapes[n] = given[n].shape;
    inputs[n] = given[n].data.data();
  }

  ${name}::Model model(weights.empty() ? nullptr : weights.c_str());
  model.resize(shapes);
  std::vector<std::string> results(output_formats.size());
  const auto run_once = [&] {
    model.compute(inputs);
    for (size_t n = 0; n < results.size(); n++) {
      results[n].resize(model.output_bytes(n));
      model.read_output(n, results[n].data());
    }
  };
  run_once();
  std::vector<std::chrono::duration<double, std::milli>> times;
  for (int n = 0; n < repeats; n++) {
    const auto start = std::chrono::steady_clock::now();
    run_once();
    times.push_back(std::chrono::steady_clock::now() - start);
  }
  std::sort(times.begin(), times.end());
  if (!times.empty()) std::cout << times[times.size() / 2].count() << " ms\n";
  for (size_t n = 0; n < results.size(); n++)
    npy::write(*file++, output_formats[n], model.output_lengths(n), results[n]);
}

}  // namespace

int main(int count, char** arguments) {
  try {
    run(arguments[0], {arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "run: " << error.what() << "\n";
    return 1;
  }
}
