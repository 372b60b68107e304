// One exported model with the output `nonzero(x > 0)`, through growing and shrinking sizes.
#include <cassert>
#include <cstdint>
#include <string>

#include "found_model.h"

template <class Work>
static bool fails(const char* words, Work work) {
  try {
    work();
  } catch (const std::exception& error) {
    return std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}

static void tables() {
  const auto &x = found_model_inputs[0], &positions = found_model_outputs[0];
  assert(x.lengths[0] == found_model_OPEN && x.bytes == found_model_OPEN);
  assert(positions.lengths[0] == 1 && !positions.dimensions[0]);
  const auto &length = found_model_dimensions[0], &count = found_model_dimensions[1];
  assert(found_model_dimension_count == 2 && !found_model_dimensions[2].name);
  assert(std::string(length.name) == "n" && std::string(x.dimensions[0]) == "n");
  assert(length.lowest == 0 && length.highest == 5000 && !length.is_from_data);
  assert(std::string(count.name) == positions.dimensions[1] && count.is_from_data);
}

static void find_every_third(found_model::Model& model, size_t length) {
  std::vector<float> x(length);
  std::vector<int64_t> expected;
  for (size_t n = 0; n < length; n += 3) x[n] = 1, expected.push_back(n);
  model.resize({{length}});
  assert(fails("call compute first", [&] { model.output_lengths(0); }));
  assert(fails("call compute first", [&] { model.read_output(0, x.data()); }));
  assert(fails("use compute", [&] { model.run({x.data()}, {x.data(), x.data()}); }));
  model.compute({x.data()});
  assert(model.output_lengths(0) == std::vector<size_t>({1, expected.size()}));
  std::vector<int64_t> found(model.output_bytes(0) / sizeof(int64_t));
  model.read_output(0, found.data());
  assert(found == expected);

  x.assign(length, 1);
  model.compute({x.data()});
  assert(model.output_lengths(0)[1] == length);
}

int main() {
  tables();
  found_model::Model model;
  const float x = 0;
  assert(fails("'n' is open: call resize first", [&] { model.compute({&x}); }));
  for (size_t length : {4, 5000, 0, 1, 700}) find_every_third(model, length);
  assert(fails("there is no output 2", [&] { model.output_bytes(2); }));
  assert(fails("has 2 axes, but should have 1", [&] { model.resize({{1, 1}}); }));
  assert(fails("'n' should be in 0..5000", [&] { model.resize({{found_model_OPEN}}); }));
  assert(fails("call resize first", [&] { model.compute({&x}); }));
  find_every_third(model, 10);
}
