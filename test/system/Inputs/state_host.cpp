// An exported decoder prints the same greedy tokens twice, around a step that fails, and then has
// two more models over the same weights find them at once.
#include <algorithm>
#include <cassert>
#include <cstdint>
#include <cstdio>
#include <thread>

#include "decoder_model.h"

static int64_t next_token(decoder_model::Model& model, std::vector<int64_t> ids) {
  const std::vector<int64_t> mask(model.length() + ids.size(), 1);
  std::vector<std::vector<size_t>> shapes = {{1, ids.size()}, {1, mask.size()}};
  std::vector<const void*> inputs = {ids.data(), mask.data()};
  shapes.resize(decoder_model_input_count);
  inputs.resize(decoder_model_input_count);
  model.step(shapes, inputs);
  std::vector<float> logits(model.output_bytes(0) / sizeof(float));
  model.read_output(0, logits.data());
  const auto last_row = logits.end() - model.output_lengths(0).back();
  return std::max_element(last_row, logits.end()) - last_row;
}

template <class Work>
static bool fails(Work work) {
  try {
    work();
  } catch (const std::exception&) {
    return true;
  }
  return false;
}

int main() {
  decoder_model::Model model;
  for (std::vector<int64_t> ids : {std::vector<int64_t>{5, 17, 3}, {3}}) {
    for (int n = 0; n < 40; n++) {
      ids = {next_token(model, ids)};
      std::printf("%d ", static_cast<int>(ids[0]));
    }
    assert(model.length() == 42);
    assert(fails([&] { model.read_output(1, ids.data()); }));
    assert(fails([&] { next_token(model, {1000}); }));
    assert(fails([&] { model.truncate(43); }));
    model.truncate(2);
  }

  decoder_model::Model other = model.share();
  model = other.share();
  int64_t last[2];
  const auto converse = [](decoder_model::Model& own, int64_t& token) {
    token = next_token(own, {5, 17, 3});
    for (int n = 1; n < 40; n++) token = next_token(own, {token});
  };
  std::thread thread(converse, std::ref(other), std::ref(last[0]));
  converse(model, last[1]);
  thread.join();
  std::printf("%d %d", static_cast<int>(last[0]), static_cast<int>(last[1]));
}
